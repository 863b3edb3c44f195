import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** Runs HDFS on loopback, with a data node for each host named, until its parent kills it. */
public class MiniCluster {
  public static void main(String[] hosts) throws Exception {
    Configuration conf = new HdfsConfiguration();
    conf.setLong("dfs.blocksize", 1 << 20);
    conf.setInt("dfs.replication", 1);
    MiniDFSCluster cluster =
        new MiniDFSCluster.Builder(conf, new File("hdfs").getAbsoluteFile())
            .numDataNodes(hosts.length)
            .hosts(hosts)
            .build();
    cluster.waitActive();
    System.out.println(cluster.getNameNodePort());
    ProcessHandle.current().parent().orElseThrow().onExit().join();
    System.exit(0);
  }
}
