import java.io.*;
import java.lang.reflect.*;
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.zip.*;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.*;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.*;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.client.cli.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.ipc.YarnRPC;
import org.apache.hadoop.yarn.util.ConverterUtils;

/**
 * Makes every call that Bobbin answers, rightly and wrongly, through Hadoop's own client, and prints
 * each field of each reply as NAME, a tab and VALUE. It leaves one application running.
 */
public class Probe {
  static final YarnConfiguration conf = new YarnConfiguration();
  static final PrintStream out = System.out;
  static final Resource SMALL = Resource.newInstance(512, 1);
  static YarnClient client;
  static Path dir;

  public static void main(String[] args) throws Exception {
    dir = Path.of(args[0]);
    client = YarnClient.createYarnClient();
    client.init(conf);
    client.start();
    emptyCluster();
    refusals();
    launchContract();
    master();
    liveApplication();
    System.exit(0);
  }

  static void emptyCluster() {
    call("new", () -> client.createApplication().getNewApplicationResponse());
    call("nodes", () -> client.getNodeReports());
    call("nodes.lost", () -> client.getNodeReports(NodeState.LOST));
    call("metrics", () -> client.getYarnClusterMetrics());
    call("labels", () -> client.getClusterNodeLabels());
    for (String queue : List.of("default", "root.etl", "nightly", "absent")) call("queue." + queue, () -> client.getQueueInfo(queue));
    call("queue.all", () -> client.getAllQueues().stream().map(QueueInfo::getQueuePath).sorted().toList());
    call("unsupported", () -> client.getQueueAclsInfo().isEmpty());
  }

  static void refusals() {
    ApplicationId absent = ApplicationId.newInstance(1, 9999);
    call("absent.report", () -> client.getApplicationReport(absent));
    call("absent.attempts", () -> client.getApplicationAttempts(absent));
    act("absent.kill", () -> client.killApplication(absent));
    act("absent.move", () -> client.moveApplicationAcrossQueues(absent, "default"));
    call("absent.priority", () -> client.updateApplicationPriority(absent, Priority.newInstance(1)));
    for (String queue : List.of("absent", "etl", "nightly")) {
      act("submit.to." + queue, () -> {
        ApplicationSubmissionContext app = application("refused", launch("true"));
        app.setQueue(queue);
        client.submitApplication(app);
      });
    }
    act("submit.huge", () -> {
      ApplicationSubmissionContext app = application("refused", launch("true"));
      app.setResource(Resource.newInstance(1 << 20, 1));
      client.submitApplication(app);
    });
  }

  static void launchContract() throws Exception {
    Files.writeString(dir.resolve("plain.txt"), "plain");
    Files.writeString(dir.resolve("other.txt"), "other");
    Files.writeString(Files.createDirectories(dir.resolve("folder")).resolve("within.txt"), "within");
    try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(dir.resolve("packed.zip")))) {
      zip.putNextEntry(new ZipEntry("a/b.txt"));
      zip.write("packed".getBytes());
    }
    Files.writeString(dir.resolve("tell.sh"), """
        say() { printf '%s\\t%s\\n' "$1" "$2"; }
        say arguments "$(printf '[%s]' "$@")"
        for name in EARLY LATE CONTAINER_ID USER LOGNAME NM_HOST APPLICATION_WEB_PROXY_BASE; do say $name "${!name}"; done
        for name in NM_PORT NM_HTTP_PORT APP_SUBMIT_TIME_ENV HOME; do say $name "${!name:+set}"; done
        for name in LOCAL_DIRS LOG_DIRS PWD; do say $name "$(test -d "${!name}" && test -w "${!name}" && echo writable)"; done
        say tmp "$(test -w tmp && echo writable)"
        say credentials "$(head -c4 "$HADOOP_TOKEN_FILE_LOCATION") $(grep -aom1 YARN_AM_RM_TOKEN "$HADOOP_TOKEN_FILE_LOCATION" | uniq)"
        say files "$(cat lib/renamed unpacked/a/b.txt notArchive tree/within.txt)"
        say mode "$(stat -Lc %A lib/renamed | cut -c1-4)"
        """);
    ContainerLaunchContext launch = launch("bash", "tell.sh", "'a\\\\$b'", "'{{LATE}}'", "\\$LATE", "two words", "x<CPS>y", "'\\\"'",
        ">" + dir.resolve("told"), "2><LOG_DIR>/stderr;", "echo last words >><LOG_DIR>/stderr; exit 7");
    launch.setEnvironment(Map.of("EARLY", "{{LATE}}<CPS>$USER", "LATE", "late", "CONTAINER_ID", "forged"));
    launch.setLocalResources(Map.of("tell.sh", resource("tell.sh", LocalResourceType.FILE), "lib/renamed", resource("plain.txt", LocalResourceType.FILE),
        "unpacked", resource("packed.zip", LocalResourceType.ARCHIVE), "notArchive", resource("other.txt", LocalResourceType.ARCHIVE),
        "tree", resource("folder", LocalResourceType.FILE)));
    ApplicationId id = client.submitApplication(application("contract", launch));
    ApplicationReport report = awaitState(id, YarnApplicationState.FAILED);
    show("failed.report", report);
    show("failed.lastWords", report.getDiagnostics().contains("last words"));
    call("failed.attempts", () -> client.getApplicationAttempts(id));
    for (String line : Files.readAllLines(dir.resolve("told"))) out.println("launch." + line);
  }

  static void master() throws Exception {
    ApplicationSubmissionContext app = application("master", launch());
    app.setUnmanagedAM(true);
    ApplicationId id = client.submitApplication(app);
    ApplicationAttemptId attempt = ApplicationAttemptId.newInstance(id, 1);
    await(() -> client.getAMRMToken(id) != null && client.getApplicationAttemptReport(attempt).getYarnApplicationAttemptState() == YarnApplicationAttemptState.LAUNCHED);
    UserGroupInformation user = UserGroupInformation.createRemoteUser(attempt.toString());
    user.addToken(client.getAMRMToken(id));
    rm = user.doAs((PrivilegedExceptionAction<ApplicationMasterProtocol>) () -> ClientRMProxy.createRMProxy(conf, ApplicationMasterProtocol.class));

    call("master.early", () -> allocate(List.of(), List.of()));
    RegisterApplicationMasterRequest registration = RegisterApplicationMasterRequest.newInstance("somewhere", 77, "somewhere:78");
    call("master.register", () -> rm.registerApplicationMaster(registration));
    call("master.first", () -> allocate(List.of(), List.of()));
    call("master.registerAgain", () -> rm.registerApplicationMaster(registration));
    call("master.repeat", () -> rm.allocate(AllocateRequest.newInstance(replyId - 1, 0, List.of(), List.of(), null)).getResponseId());
    call("master.ahead", () -> rm.allocate(AllocateRequest.newInstance(replyId + 5, 0, List.of(), List.of(), null)));
    call("master.huge", () -> allocate(List.of(ask(9, Resource.newInstance(1 << 20, 1), 1)), List.of()));
    call("master.foreignRelease", () -> allocate(List.of(), List.of(ContainerId.newContainerId(ApplicationAttemptId.newInstance(id, 9), 1))));
    call("master.excludeAll", () -> rm.allocate(AllocateRequest.newInstance(replyId, 0, List.of(), List.of(), ResourceBlacklistRequest.newInstance(List.of("*"), List.of()))));

    allocate(List.of(ask(3, SMALL, 4)), List.of());
    await(() -> allocate(List.of(), List.of()) != null && granted.size() == 4);
    show("master.container", granted.get(0));
    await(() -> client.getApplicationReport(id).getProgress() > 0);
    call("running.report", () -> client.getApplicationReport(id));
    call("running.attempt", () -> client.getApplicationAttemptReport(attempt));
    call("running.absentAttempt", () -> client.getApplicationAttemptReport(ApplicationAttemptId.newInstance(id, 9)));
    containers(user, attempt);

    FinishApplicationMasterRequest end = FinishApplicationMasterRequest.newInstance(FinalApplicationStatus.FAILED, "on purpose", "history:79");
    await(() -> rm.finishApplicationMaster(end).getIsUnregistered());
    show("finished.report", awaitState(id, YarnApplicationState.FINISHED));
    act("finished.kill", () -> client.killApplication(id));
    call("finished.priority", () -> client.updateApplicationPriority(id, Priority.newInstance(5)));
    act("finished.move", () -> client.moveApplicationAcrossQueues(id, "hourly"));
  }

  static ApplicationMasterProtocol rm;
  static int replyId;
  static final List<Container> granted = new ArrayList<>();
  static final Map<ContainerId, ContainerStatus> completed = new HashMap<>();
  static Token nodeToken;

  static AllocateResponse allocate(List<ResourceRequest> asks, List<ContainerId> releases) throws Exception {
    AllocateResponse reply = rm.allocate(AllocateRequest.newInstance(replyId, 0.25f, asks, releases, null));
    replyId = reply.getResponseId();
    granted.addAll(reply.getAllocatedContainers());
    for (ContainerStatus status : reply.getCompletedContainersStatuses()) completed.put(status.getContainerId(), status);
    for (NMToken token : reply.getNMTokens()) nodeToken = token.getToken();
    return reply;
  }

  static void containers(UserGroupInformation user, ApplicationAttemptId attempt) throws Exception {
    Container failing = granted.get(0), stopped = granted.get(1), released = granted.get(2), signalled = granted.get(3);
    var address = NetUtils.createSocketAddr(failing.getNodeId().toString());
    user.addToken(ConverterUtils.convertFromYarn(nodeToken, address));
    ContainerManagementProtocol nm = NMProxy.createNMProxy(conf, ContainerManagementProtocol.class, user, YarnRPC.create(conf), address);
    ContainerId absent = ContainerId.newContainerId(attempt, 999);

    ContainerLaunchContext withService = launch("true");
    withService.setServiceData(Map.of("spark_shuffle", ByteBuffer.allocate(1)));
    call("node.service", () -> nm.startContainers(start(released, withService)));
    call("node.start", () -> nm.startContainers(start(failing, launch("exit 3"))));
    nm.startContainers(start(stopped, launch("touch " + dir.resolve("stopped") + "; exec sleep 600")));
    nm.startContainers(start(signalled, launch("touch " + dir.resolve("signalled") + "; exec sleep 600")));
    await(() -> Files.exists(dir.resolve("stopped")) && Files.exists(dir.resolve("signalled")));
    Thread.sleep(1500); // For a heartbeat, by which YARN's resource manager learns that they run.
    call("node.status", () -> nm.getContainerStatuses(GetContainerStatusesRequest.newInstance(List.of(stopped.getId(), absent))));
    call("running.container", () -> client.getContainerReport(stopped.getId()));
    call("running.absentContainer", () -> client.getContainerReport(absent));
    call("node.stop", () -> nm.stopContainers(StopContainersRequest.newInstance(List.of(stopped.getId(), absent))));
    act("signal", () -> client.signalToContainer(signalled.getId(), SignalContainerCommand.FORCEFUL_SHUTDOWN));
    act("signal.absent", () -> client.signalToContainer(absent, SignalContainerCommand.OUTPUT_THREAD_DUMP));
    allocate(List.of(), List.of(released.getId()));
    await(() -> allocate(List.of(), List.of()) != null && completed.size() == 4);
    show("exit.failing", completed.get(failing.getId()));
    show("exit.stopped", completed.get(stopped.getId()).getExitStatus());
    show("exit.released", completed.get(released.getId()).getExitStatus());
    show("exit.signalled", completed.get(signalled.getId()).getExitStatus());

    granted.clear();
    allocate(List.of(ask(4, SMALL, 1)), List.of());
    await(() -> allocate(List.of(), List.of()) != null && granted.size() == 1);
    ContainerLaunchContext stale = launch("true");
    stale.setLocalResources(Map.of("stale", resource("plain.txt", LocalResourceType.FILE)));
    stale.getLocalResources().get("stale").setTimestamp(12345);
    nm.startContainers(start(granted.get(0), stale));
    await(() -> allocate(List.of(), List.of()) != null && completed.size() == 5);
    show("exit.staleResource", completed.get(granted.get(0).getId()).getExitStatus());
  }

  static void liveApplication() throws Exception {
    ApplicationSubmissionContext doomed = application("doomed", launch("sleep 600"));
    doomed.setApplicationType("Probe");
    doomed.setApplicationTags(Set.of("red", "blue"));
    ApplicationId killed = client.submitApplication(doomed);
    act("submit.again", () -> client.submitApplication(doomed));
    cli("kill", new ApplicationCLI(), "application", "-kill", killed.toString());
    ApplicationReport report = awaitState(killed, YarnApplicationState.KILLED);
    show("killed", List.of(report.getFinalApplicationStatus(), report.getApplicationTags(), report.getApplicationType()));
    await(() -> client.getNodeReports().get(0).getNumContainers() == 0);

    ApplicationId id = client.submitApplication(application("live", launch("touch " + dir.resolve("live") + "; exec sleep 600")));
    await(() -> Files.exists(dir.resolve("live")));
    Thread.sleep(1500);
    String app = id.toString(), attempt = ApplicationAttemptId.newInstance(id, 1).toString();
    call("list.byType", () -> names(client.getApplications(Set.of("PROBE"))));
    call("list.byState", () -> names(client.getApplications(EnumSet.of(YarnApplicationState.FINISHED, YarnApplicationState.KILLED))));
    call("list.byTag", () -> names(client.getApplications(null, null, Set.of("red"))));
    act("move.absent", () -> client.moveApplicationAcrossQueues(id, "absent"));
    cli("move", new ApplicationCLI(), "application", "-appId", app, "-changeQueue", "hourly");
    cli("priority", new ApplicationCLI(), "application", "-appId", app, "-updatePriority", "7");
    cli("lifetime", new ApplicationCLI(), "application", "-appId", app, "-updateLifetime", "9000");
    cli("status", new ApplicationCLI(), "application", "-status", app);
    cli("list", new ApplicationCLI(), "application", "-list");
    cli("attempts", new ApplicationCLI(), "applicationattempt", "-list", app);
    cli("attempt", new ApplicationCLI(), "applicationattempt", "-status", attempt);
    cli("containers", new ApplicationCLI(), "container", "-list", attempt);
    cli("nodes", new NodeCLI(), "-list");
    cli("node", new NodeCLI(), "-status", client.getNodeReports().get(0).getNodeId().toString());
    cli("queue", new QueueCLI(), "-status", "hourly");
    cli("labels", new ClusterCLI(), "cluster", "--list-node-labels");
    Files.writeString(dir.resolve("live"), app);
  }

  static List<String> names(List<ApplicationReport> reports) {
    return reports.stream().map(ApplicationReport::getName).sorted().toList();
  }

  static ApplicationSubmissionContext application(String name, ContainerLaunchContext launch) throws Exception {
    ApplicationSubmissionContext app = client.createApplication().getApplicationSubmissionContext();
    app.setApplicationName(name);
    app.setAMContainerSpec(launch);
    app.setResource(SMALL);
    app.setMaxAppAttempts(1);
    return app;
  }

  static ContainerLaunchContext launch(String... command) {
    return ContainerLaunchContext.newInstance(null, null, List.of(command), null, null, null);
  }

  static LocalResource resource(String name, LocalResourceType type) {
    File file = dir.resolve(name).toFile();
    return LocalResource.newInstance(URL.newInstance("file", null, -1, file.getPath()), type, LocalResourceVisibility.APPLICATION, file.length(), file.lastModified());
  }

  static ResourceRequest ask(int priority, Resource size, int count) {
    return ResourceRequest.newBuilder().priority(Priority.newInstance(priority)).capability(size).numContainers(count).allocationRequestId(42).build();
  }

  static StartContainersRequest start(Container container, ContainerLaunchContext launch) {
    return StartContainersRequest.newInstance(List.of(StartContainerRequest.newInstance(launch, container.getContainerToken())));
  }

  static void await(Callable<Boolean> condition) throws Exception {
    for (long end = System.nanoTime() + 60_000_000_000L; !condition.call(); Thread.sleep(50)) {
      if (System.nanoTime() > end) throw new IllegalStateException("gave up waiting");
    }
  }

  static ApplicationReport awaitState(ApplicationId id, YarnApplicationState state) throws Exception {
    await(() -> {
      ApplicationReport report = client.getApplicationReport(id);
      return report.getYarnApplicationState() == state && report.getApplicationResourceUsageReport().getNumUsedContainers() <= 0;
    });
    return client.getApplicationReport(id);
  }

  /** Prints each line of a tool's output, under its label if it has one. */
  static void cli(String name, YarnCLI tool, String... args) throws Exception {
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    tool.setSysOutPrintStream(new PrintStream(text));
    tool.setSysErrPrintStream(new PrintStream(text));
    show("cli." + name + ".code", tool.run(args));
    int number = 0;
    for (String line : text.toString().split("\n")) {
      String[] labelled = line.trim().replaceAll("\\s+", " ").split(" : ?", 2);
      show("cli." + name + "." + (labelled.length == 2 ? labelled[0] : number++), labelled[labelled.length - 1]);
    }
  }

  interface Action {
    void run() throws Exception;
  }

  static void act(String name, Action action) {
    call(name, () -> {
      action.run();
      return "done";
    });
  }

  static void call(String name, Callable<?> call) {
    try {
      show(name, call.call());
    } catch (Exception e) {
      show(name, "throws " + (e instanceof org.apache.hadoop.ipc.RemoteException remote ? remote.getClassName() : e.getClass().getName()));
    }
  }

  static final List<Class<?>> PLAIN = List.of(ApplicationId.class, ApplicationAttemptId.class, ContainerId.class, NodeId.class, Priority.class, Resource.class, Enum.class);

  /** Takes a record apart by its getters. */
  static void show(String name, Object value) {
    if (value instanceof Collection<?> items) {
      show(name + ".count", items.size());
      int i = 0;
      for (Object item : items instanceof Set<?> ? new TreeSet<>(items) : items) show(name + "." + i++, item);
    } else if (value instanceof Map<?, ?> map) {
      map.forEach((key, item) -> show(name + "." + (key instanceof ContainerId ? "container" : key), item));
    } else if (value instanceof QueueInfo && name.contains("ChildQueues")) {
      show(name, "a queue"); // YARN gives them in no fixed order.
    } else if (value instanceof Token token) {
      show(name, token.getKind());
    } else if (value instanceof SerializedException thrown) {
      show(name, "throws " + thrown.deSerialize().getClass().getName());
    } else if (value != null && value.getClass().getName().endsWith("PBImpl") && PLAIN.stream().noneMatch(type -> type.isInstance(value))) {
      for (Method getter : value.getClass().getSuperclass().getDeclaredMethods()) {
        // YARN fills these in whenever it next looks at the container.
        if (value instanceof ContainerStatus && getter.getName().matches("getHost|getIPs")) continue;
        if (getter.getName().matches("(get|is)[A-Z].*") && getter.getParameterCount() == 0 && Modifier.isPublic(getter.getModifiers())) {
          call(name + "." + getter.getName().replaceFirst("^get", ""), () -> getter.invoke(value));
        }
      }
    } else {
      out.println(name + "\t" + (value instanceof ByteBuffer ? "bytes" : String.valueOf(value)).replaceAll("\\s+", " "));
    }
  }
}
