<!-- Each element that has a default in the manual, with as few attributes as it takes. -->
<router name="here">
  <swiftlet name="sys$mqtt">
    <declarations><connection-templates><connection-template name="default"/></connection-templates></declarations>
    <listeners><listener name="mqtt"/></listeners>
  </swiftlet>
  <swiftlet name="sys$authentication" authentication-enabled="true">
    <groups>
      <group name="public"><topic-grants><topic-grant name="a/#"/><topic-deny name="a/b"/></topic-grants></group>
    </groups>
    <resource-limit-groups><resource-limit-group name="public"/></resource-limit-groups>
    <users><user name="user" password="password"/></users>
  </swiftlet>
  <swiftlet name="sys$accounts"><accounts><account name="top"/><account name="below" parent="top"/></accounts></swiftlet>
  <swiftlet name="sys$net"/>
  <swiftlet name="sys$mgmt" port="18830"/>
  <swiftlet name="sys$store"><transaction-log/></swiftlet>
  <swiftlet name="sys$queuemanager">
    <!-- One with no limit at all would be passed over. -->
    <queue-controllers><queue-controller predicate="%" max-size="1000000" max-age="1000"/></queue-controllers>
  </swiftlet>
  <swiftlet name="sys$routing">
    <listeners><listener name="in" port="4100"/></listeners>
    <connectors>
      <connector name="always" hostname="localhost" port="4101"/>
      <connector name="timed" hostname="localhost" port="4102"/>
    </connectors>
  </swiftlet>
  <swiftlet name="sys$topicmanager">
    <announce-filters>
      <router-name-filter routername="%"><topic-filters><topic-name-filter name="a"/></topic-filters></router-name-filter>
    </announce-filters>
  </swiftlet>
  <swiftlet name="sys$scheduler">
    <calendars><calendar name="days" enable-weekdays="true"><weekdays day-01="true"/></calendar></calendars>
    <schedules>
      <schedule name="daily" enabled="true" job-group="Routing" job-name="Routing Connector" time-expression="at 06:00"
                calendar="days">
        <parameters><parameter name="Connector Name" value="timed"/></parameters>
      </schedule>
    </schedules>
  </swiftlet>
  <swiftlet name="sys$bridge">
    <connections>
      <connection name="cloud" hostname="localhost" port="1884"><topics><topic name="a/#"/></topics></connection>
    </connections>
  </swiftlet>
  <swiftlet name="sys$forwarding">
    <routes>
      <route name="rest" template="rest" url="http://localhost/"/>
      <route name="kafka" template="kafka" brokers="localhost:9092" kafka-topic="a" user="user" password="password"/>
    </routes>
  </swiftlet>
</router>
