<!-- Hadoop's client and its real daemons, in the version that Spark ships. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>bobbin</groupId>
  <artifactId>compat</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-client-minicluster</artifactId>
      <version>3.4.2</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
    <!-- The daemons refer to these without declaring them. -->
    <dependency>
      <groupId>ch.qos.reload4j</groupId>
      <artifactId>reload4j</artifactId>
      <version>1.2.22</version>
    </dependency>
    <dependency>
      <groupId>org.bouncycastle</groupId>
      <artifactId>bcpkix-jdk18on</artifactId>
      <version>1.81</version>
    </dependency>
    <dependency>
      <groupId>junit</groupId>
      <artifactId>junit</artifactId>
      <version>4.13.2</version>
    </dependency>
    <dependency>
      <groupId>org.mockito</groupId>
      <artifactId>mockito-core</artifactId>
      <version>4.11.0</version>
    </dependency>
  </dependencies>
  <build>
    <plugins>
      <!-- The client's jars rename JAXB and the daemons' jar does not, which breaks their REST replies. -->
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <version>3.6.0</version>
        <configuration>
          <outputFile>yarn/daemons.jar</outputFile>
          <artifactSet><includes><include>*:hadoop-client-minicluster</include></includes></artifactSet>
          <relocations>
            <relocation><pattern>javax.xml.bind</pattern><shadedPattern>org.apache.hadoop.shaded.javax.xml.bind</shadedPattern></relocation>
            <relocation><pattern>javax.activation</pattern><shadedPattern>org.apache.hadoop.shaded.javax.activation</shadedPattern></relocation>
          </relocations>
          <transformers><transformer implementation="org.apache.maven.plugins.shade.resource.ServicesResourceTransformer"/></transformers>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
