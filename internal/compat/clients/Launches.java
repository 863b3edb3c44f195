import java.nio.file.*;
import java.time.Instant;
import java.util.*;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** Times a YARN through its own client libraries, and prints figures in milliseconds as NAME, a tab and VALUE. */
public class Launches {
  static final Resource SIZE = Resource.newInstance(512, 1);
  static final int WARM_UPS = 3, SUBMITS = 11, HEARTBEAT_MS = 100;

  /** The arguments are client or master, a scratch folder, and a number of containers. */
  public static void main(String[] args) throws Exception {
    Path dir = Path.of(args[1]);
    if (args[0].equals("master")) {
      master(dir, Integer.parseInt(args[2]));
      System.exit(0);
    }
    YarnClient client = YarnClient.createYarnClient();
    client.init(new YarnConfiguration());
    client.start();
    for (int i = 0; i < WARM_UPS + SUBMITS; i++) {
      Path stamp = dir.resolve("started" + i);
      Instant called = run(client, "date +%s%N >" + stamp);
      long started = Long.parseLong(Files.readString(stamp).trim());
      if (i >= WARM_UPS) System.out.println("master_start\t" + (started - called.getEpochSecond() * 1_000_000_000L - called.getNano()) / 1e6);
      Thread.sleep(37L * i % 300); // So as not to keep step with a node's heartbeat.
    }
    run(client, System.getProperty("java.home") + "/bin/java -Xmx200m -cp '" + System.getProperty("java.class.path") + "' Launches master " + dir + " " + args[2]
        + " 2><LOG_DIR>/stderr");
    System.out.println("containers\t" + Files.readString(dir.resolve("took")));
    System.exit(0);
  }

  /** Runs an application to its end, and returns the time of the submit call. */
  static Instant run(YarnClient client, String command) throws Exception {
    ApplicationSubmissionContext app = client.createApplication().getApplicationSubmissionContext();
    app.setAMContainerSpec(launch(command));
    app.setResource(SIZE);
    app.setMaxAppAttempts(1);
    Instant called = Instant.now();
    ApplicationId id = client.submitApplication(app);
    while (client.getApplicationReport(id).getFinishTime() == 0) Thread.sleep(100);
    return called;
  }

  static ContainerLaunchContext launch(String command) {
    return ContainerLaunchContext.newInstance(null, null, List.of(command), null, null, null);
  }

  /** Runs `true` in each container, and notes the time from its first ask to the last completion. */
  static void master(Path dir, int count) throws Exception {
    YarnConfiguration conf = new YarnConfiguration();
    AMRMClient<AMRMClient.ContainerRequest> rm = AMRMClient.createAMRMClient();
    NMClient nm = NMClient.createNMClient();
    rm.init(conf);
    nm.init(conf);
    rm.start();
    nm.start();
    rm.registerApplicationMaster("", 0, "");
    long began = System.nanoTime();
    Deque<AMRMClient.ContainerRequest> open = new ArrayDeque<>();
    for (int i = 0; i < count; i++) open.add(new AMRMClient.ContainerRequest(SIZE, null, null, Priority.newInstance(1)));
    open.forEach(rm::addContainerRequest);
    Set<ContainerId> running = new HashSet<>();
    while (true) {
      AllocateResponse news = rm.allocate(0);
      for (Container container : news.getAllocatedContainers()) {
        if (open.isEmpty()) {
          rm.releaseAssignedContainer(container.getId());
          continue;
        }
        rm.removeContainerRequest(open.remove());
        nm.startContainer(container, launch("true"));
        running.add(container.getId());
      }
      for (ContainerStatus status : news.getCompletedContainersStatuses()) {
        if (running.remove(status.getContainerId()) && status.getExitStatus() != 0) throw new IllegalStateException(status.toString());
      }
      if (open.isEmpty() && running.isEmpty()) break;
      Thread.sleep(HEARTBEAT_MS);
    }
    Files.writeString(dir.resolve("took"), Double.toString((System.nanoTime() - began) / 1e6));
    rm.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
  }
}
