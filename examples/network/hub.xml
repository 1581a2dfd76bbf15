<?xml version="1.0" encoding="UTF-8"?>
<!-- The hub only listens. It learns of the site through the relay. -->
<router name="hub">
  <swiftlet name="sys$mqtt">
    <listeners>
      <listener name="mqtt" bindaddress="127.0.0.1" port="18833"/>
    </listeners>
  </swiftlet>
  <swiftlet name="sys$routing">
    <listeners>
      <listener name="relays" bindaddress="127.0.0.1" port="14103" password="example"/>
    </listeners>
  </swiftlet>
  <swiftlet name="sys$mgmt" bindaddress="127.0.0.1" port="18853"/>
</router>
