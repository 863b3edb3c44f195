import java.nio.file.*;
import java.util.*;
import java.util.stream.*;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.*;
import org.apache.spark.sql.*;
import scala.Tuple2;

/** Spark jobs whose answers the tests know. Each argument is one step. */
public class SparkJobs {
  public static void main(String[] steps) throws Exception {
    SparkSession spark = SparkSession.builder().getOrCreate();
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    for (String step : steps) {
      String[] part = step.split("=", 2);
      switch (part[0]) {
        case "shuffle" -> System.out.println("shuffle " + shuffle(context, null));
        case "held" -> System.out.println("held " + shuffle(context, part[1]));
        case "sql" -> System.out.println("sql " + spark.sql(
            "select k, sum(id) from (select id, id % 3 k from range(1000)) group by k order by k").collectAsList());
        case "deal" -> deal(context, part[1].split(",", 2));
        case "await" -> await(part[1]);
        case "echo" -> System.out.println("echo " + part[1]);
        default -> throw new IllegalArgumentException("no such step: " + step);
      }
    }
    spark.stop();
  }

  /** Sums 0 to 999 by remainder. With a gate, each reduce task signs in and waits for it. */
  static Map<Integer, Integer> shuffle(JavaSparkContext context, String gate) {
    List<Integer> numbers = IntStream.range(0, 1000).boxed().collect(Collectors.toList());
    return new TreeMap<>(context.parallelize(numbers, 4).mapToPair(n -> new Tuple2<>(n % 4, n)).reduceByKey(Integer::sum, 4)
        .mapValues(sum -> {
          if (gate != null) {
            Files.writeString(Path.of(gate + "." + System.getenv("CONTAINER_ID")), SparkEnv.get().executorId());
            await(gate);
          }
          return sum;
        }).collectAsMap());
  }

  /** Sends the numbers below a count through two slow shuffles, and writes what arrives to a file. */
  static void deal(JavaSparkContext context, String[] countAndFile) throws java.io.IOException {
    List<Integer> numbers = IntStream.range(0, Integer.parseInt(countAndFile[0])).boxed().collect(Collectors.toList());
    List<String> lines = context.parallelize(numbers, 6).map(SparkJobs::slowly).repartition(6).map(SparkJobs::slowly)
        .groupBy(n -> n % 97, 4).flatMap(group -> group._2().iterator()).map(SparkJobs::slowly).map(String::valueOf).collect();
    Path draft = Files.write(Path.of(countAndFile[1] + "." + UUID.randomUUID()), lines);
    Files.move(draft, Path.of(countAndFile[1]), StandardCopyOption.ATOMIC_MOVE);
  }

  static int slowly(int n) throws InterruptedException {
    Thread.sleep(3);
    return n;
  }

  static void await(String file) throws InterruptedException {
    while (!Files.exists(Path.of(file))) Thread.sleep(50);
  }
}
