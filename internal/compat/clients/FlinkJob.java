import java.nio.file.*;
import java.util.*;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Sums 0 to 999 by remainder, and writes the sums to the file that it is given. */
public class FlinkJob {
  public static void main(String[] args) throws Exception {
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
    env.setRuntimeMode(RuntimeExecutionMode.BATCH);
    String prefix = args[0];
    env.fromSequence(0, 999).map(n -> new long[] {n % 4, n}).keyBy(pair -> pair[0], Types.LONG)
        .reduce((a, b) -> new long[] {a[0], a[1] + b[1]})
        .map(pair -> Files.writeString(Path.of(prefix + pair[0]), Long.toString(pair[1])).toString()).print();
    env.execute("sums");
  }
}
