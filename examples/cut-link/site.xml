<?xml version="1.0" encoding="UTF-8"?>
<!-- The site of the README's quick start. It dials the hub, and keeps sensors/# for it whether or not the link is up. -->
<router name="site">
  <swiftlet name="sys$mqtt">
    <listeners><listener name="mqtt" bindaddress="127.0.0.1" port="18841"/></listeners>
  </swiftlet>
  <swiftlet name="sys$routing">
    <connectors><connector name="uplink" hostname="127.0.0.1" port="14142" retry-time="2000"/></connectors>
  </swiftlet>
  <swiftlet name="sys$topicmanager">
    <static-remote-router-subscriptions>
      <static-remote-router-subscription name="hub">
        <static-topic-subscriptions><static-topic-subscription name="sensors/#"/></static-topic-subscriptions>
      </static-remote-router-subscription>
    </static-remote-router-subscriptions>
  </swiftlet>
</router>
