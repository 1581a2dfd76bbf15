<?xml version="1.0" encoding="UTF-8"?>
<!-- Every setting of a router without links, each with a value of its own, among parts that are ignored. -->
<router name="Süd" release="${release}">
  <swiftlet name="sys$mqtt" collect-interval="5000" session-timeout="1.5" qos0-backlog-size="70000"
            max-in-flight="20" receive-maximum="30">
    <listeners>
      <listener name="plant" port="1884" max-connections="50" connection-template="small">
        <host-access-list>
          <host-access-entry name="192.168.1.%"/>
          <host-access-entry name="2001:db8::/32"/>
        </host-access-list>
      </listener>
      <listener name="local" bindaddress="::1" max-connections="-1" connection-template="default"/>
    </listeners>
    <declarations>
      <connection-templates>
        <connection-template name="small" socketfactory-class="com.swiftmq.net.PlainSocketFactory"
                             use-tcp-no-delay="false" idle-timeout="45000" max-message-size="2000000"
                             reject-disconnect-delay="1500"
                             router-input-buffer-size="4001" router-input-extend-size="4002"
                             router-output-buffer-size="4003" router-output-extend-size="4004"/>
        <connection-template name="unused" socketfactory-class="com.swiftmq.net.JSSESocketFactory"/>
      </connection-templates>
    </declarations>
  </swiftlet>
  <swiftlet name="sys$net" number-selector-tasks="3" max-chunk-size="3000000" zombi-connection-timeout="2500"
            collect-interval="7000" dns-resolve-enabled="false" reuse-serversockets="false">
    <multicast/>
  </swiftlet>
  <swiftlet name="sys$store" max-size="8589934592" reserve-size="0">
    <transaction-log force-sync="false" path="log"/>
  </swiftlet>
  <swiftlet name="sys$queuemanager">
    <queue-controllers>
      <queue-controller name="limitless" predicate="%" cache-size="10"/>
      <queue-controller name="exempt" predicate="archive$mqtt" max-size="-1" cache-size="20"/>
      <queue-controller name="sessions" predicate="%$mqtt" max-size="9000" max-age="60000" overflow="drop-oldest"/>
    </queue-controllers>
  </swiftlet>
  <swiftlet name="sys$authentication" authentication-enabled="false">
    <users><user name="operator" password="${env:NEVER_LOOKED_UP}"/></users>
  </swiftlet>
  <swiftlet name="sys$jms" anything="goes"><listeners><listener name="jms" port="1884"/></listeners></swiftlet>
  <swiftlet name="sys$jndi"/>
  <swiftlet name="xt$mail"/>
</router>
