<?xml version="1.0" encoding="UTF-8"?>
<!-- Every setting of the router network, each with a value of its own. -->
<router name="site7">
  <swiftlet name="sys$mqtt"><listeners><listener name="mqtt" bindaddress="127.0.0.1" port="1884"/></listeners></swiftlet>
  <swiftlet name="sys$net" max-chunk-size="3000000"/>
  <swiftlet name="sys$routing" reject-disconnect-delay="1500" stage-valid-timeout="2500" roundrobin-enabled="true"
            inbound-flow-control-enabled="true" crfactory-class="hmac-sha256" route-announce-hop-limit="5">
    <static-routes>
      <static-route name="archive"/>
    </static-routes>
    <filters>
      <filter name="partner" type="exclude_by_hop"><routers><router name="lab"/><router name="test"/></routers></filter>
      <filter name="b" type="include_by_hop"/>
      <filter name="c" type="exclude_by_destination"/>
      <filter name="d" type="include_by_destination"/>
    </filters>
    <listeners>
      <listener name="sites" port="4101" password="hunter2" use-tcp-no-delay="false" keepalive-interval="3000"
                socketfactory-class="com.swiftmq.net.PlainSocketFactory" use-compression="true" use-xa="false"
                inbound-transaction-size="6" inbound-window-size="7"
                router-input-buffer-size="70001" router-input-extend-size="70002"
                router-output-buffer-size="4003" router-output-extend-size="4004">
        <host-access-list><host-access-entry name="10.0.0.0/8"/></host-access-list>
      </listener>
      <listener name="local" bindaddress="::1" port="4102"/>
    </listeners>
    <connectors>
      <connector name="uplink" hostname="hub.example.com" port="4200" enabled="false" retry-time="8000"
                 max-bandwidth="125000" password="other" use-tcp-no-delay="false" keepalive-interval="-1"/>
      <connector name="satellite" hostname="[2001:db8::1]" port="4300" password=""/>
    </connectors>
  </swiftlet>
  <swiftlet name="sys$topicmanager" flowcontrol-enabled="true">
    <topics><topic name="orders"/></topics>
    <static-remote-router-subscriptions>
      <static-remote-router-subscription name="hub">
        <static-topic-subscriptions>
          <static-topic-subscription name="plant/+/alarms"/>
          <static-topic-subscription name="orders" keep-on-unsubscribe="true"/>
          <static-topic-subscription name="meters.%.kwh"/>
        </static-topic-subscriptions>
      </static-remote-router-subscription>
    </static-remote-router-subscriptions>
    <announce-filters>
      <router-name-filter name="partners" routername="partner-%" filter-type="include">
        <topic-filters><topic-name-filter name="pub%"/></topic-filters>
      </router-name-filter>
      <router-name-filter name="others" routername="%">
        <topic-filters><topic-name-filter name="private/#"/></topic-filters>
      </router-name-filter>
    </announce-filters>
  </swiftlet>
  <swiftlet name="sys$scheduler">
    <calendars>
      <calendar name="holidays" base-calendar="workdays" enable-annualdays="true" enable-dateranges="true">
        <annualdays><annualday name="Christmas" day="25" month="December"/></annualdays>
        <date-ranges><date-range name="summer" from="2030-08-01" to="2030-08-16"/></date-ranges>
      </calendar>
      <calendar name="workdays" type="include" enable-weekdays="true">
        <weekdays day-02="true" day-03="true" day-04="true" day-05="true" day-06="true"/>
      </calendar>
    </calendars>
    <schedules>
      <schedule name="nightly" enabled="true" job-group="Routing" job-name="Routing Connector" calendar="holidays"
                time-expression="at 23:30" max-runtime="90m" date-from="2030-01-01" date-to="forever">
        <parameters><parameter name="Connector Name" value="satellite"/></parameters>
      </schedule>
      <schedule name="backup" enabled="true" job-group="Store" job-name="Backup" time-expression="whenever"/>
    </schedules>
  </swiftlet>
</router>
