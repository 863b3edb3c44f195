<?xml version="1.0"?>
<!-- The queues of the real YARN. Bobbin gets them through `bobbin queue import`. -->
<configuration>
  <property><name>yarn.scheduler.capacity.resource-calculator</name><value>org.apache.hadoop.yarn.util.resource.DominantResourceCalculator</value></property>
  <property><name>yarn.scheduler.capacity.maximum-am-resource-percent</name><value>0.5</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default,etl</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>75</value></property>
  <property><name>yarn.scheduler.capacity.root.default.user-limit-factor</name><value>2</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.capacity</name><value>25</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.maximum-capacity</name><value>75</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.queues</name><value>hourly,nightly</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.hourly.capacity</name><value>60</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.hourly.user-limit-factor</name><value>10</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.nightly.capacity</name><value>40</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.nightly.state</name><value>STOPPED</value></property>
</configuration>
