<?xml version="1.0" encoding="UTF-8"?>
<!-- A site only dials out, so it could be behind NAT. Its link is compressed. -->
<router name="site">
  <swiftlet name="sys$mqtt">
    <listeners>
      <listener name="mqtt" bindaddress="127.0.0.1" port="18831"/>
    </listeners>
  </swiftlet>
  <swiftlet name="sys$routing">
    <connectors>
      <connector name="uplink" hostname="127.0.0.1" port="14102" password="example" retry-time="2000"
                 use-compression="true"/>
    </connectors>
  </swiftlet>
  <swiftlet name="sys$mgmt" bindaddress="127.0.0.1" port="18851"/>
</router>
