<?xml version="1.0" encoding="UTF-8"?>
<!-- The relay takes links from sites, and dials the hub. -->
<router name="relay">
  <swiftlet name="sys$mqtt">
    <listeners>
      <listener name="mqtt" bindaddress="127.0.0.1" port="18832"/>
    </listeners>
  </swiftlet>
  <swiftlet name="sys$routing">
    <listeners>
      <listener name="sites" bindaddress="127.0.0.1" port="14102" password="example" use-compression="true"/>
    </listeners>
    <connectors>
      <connector name="uplink" hostname="127.0.0.1" port="14103" password="example" retry-time="2000"/>
    </connectors>
  </swiftlet>
  <swiftlet name="sys$mgmt" bindaddress="127.0.0.1" port="18852"/>
</router>
