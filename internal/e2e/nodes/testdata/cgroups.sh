# This package's tests, in the places where a daemon meets cgroups v2.
export BOBBIN_TEST_CGROUPS_V2=1 BOBBIN_TEST_PROGRAMS=/programs
groups=/sys/fs/cgroup

# In the root group, as without a service manager.
/tests -test.v -test.run 'MemoryLimit/root'

# In a service's group, which the daemon shares with others.
mkdir -p $groups/system.slice/tests.service
echo $$ >$groups/system.slice/tests.service/cgroup.procs
/tests -test.v -test.parallel 1 -test.run '(Isolation|Limit|Capacity|Alone.*Cgroup|N4|N1AnExit|Supervisor|NothingBehind)/(root|delegated)'

test -z "$(find $groups -name 'bobbin-*')"
