<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>yarn.scheduler.capacity.maximum-applications</name><value>5000</value></property>
  <property><name>yarn.scheduler.capacity.maximum-am-resource-percent</name><value>0.2</value></property>
  <property><name>yarn.scheduler.capacity.node-locality-delay</name><value>40</value></property>
  <property><name>yarn.scheduler.capacity.queue-mappings</name><value>u:alice:nightly, g:analysts:adhoc,u:%user:%primary_group,u:%user:users.%user</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>etl, adhoc ,users</value></property>
  <property><name>yarn.scheduler.capacity.root.acl_submit_applications</name><value> </value></property>
  <property><name>yarn.scheduler.capacity.root.acl_administer_queue</name><value>*</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.capacity</name><value>50</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.maximum-capacity</name><value>80</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.acl_submit_applications</name><value>alice,bob etl</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.acl_administer_queue</name><value> ops</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.queues</name><value>hourly,nightly</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.hourly.capacity</name><value>3w</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.hourly.user-limit-factor</name><value>1</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.hourly.disable_preemption</name><value>TRUE</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.nightly.capacity</name><value>1w</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.nightly.acl_submit_applications</name><value>carol</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.nightly.state</name><value>STOPPED</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.capacity</name><value>33.3</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.maximum-capacity</name><value>-1</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.acl_submit_applications</name><value>*</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.ordering-policy</name><value>fair</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.minimum-user-limit-percent</name><value>25</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.max-parallel-apps</name><value>10</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.maximum-allocation-mb</name><value>4096</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.maximum-allocation-vcores</name><value>2</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.maximum-application-lifetime</name><value>7200</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.accessible-node-labels</name><value>gpu</value></property>
  <property><name>yarn.scheduler.capacity.root.users.capacity</name><value>16.7</value></property>
  <property><name>yarn.scheduler.capacity.root.users.queues</name><value>dan,eve</value></property>
  <property><name>yarn.scheduler.capacity.root.users.dan.capacity</name><value>[memory=2048,vcores=1]</value></property>
  <property><name>yarn.scheduler.capacity.root.users.eve.capacity</name><value>[memory=6144,vcores=1]</value></property>
</configuration>
