<?xml version="1.0" encoding="UTF-8"?>
<!--
  As it is, this serves only programs on this machine, and asks them for no password.
  After a change: sudo spinetail reload
  The reference is share/doc/spinetail/configuration.md, under /usr or /usr/local.
-->
<router>
  <swiftlet name="sys$mqtt">
    <listeners>
      <listener name="mqtt" port="1883"/>
    </listeners>
  </swiftlet>

  <!-- The web console, on loopback. For a login link: sudo spinetail console -->
  <swiftlet name="sys$mgmt" port="18830"/>

  <!--
    To serve other machines, make a password with
      spinetail passwd | sudo tee /etc/spinetail/device.hash
    and delete the two lines marked DELETE. The listener then binds to every address.
  -->
  <!-- DELETE
  <swiftlet name="sys$authentication" authentication-enabled="true">
    <groups>
      <group name="devices">
        <topic-grants><topic-grant name="#"/></topic-grants>
      </group>
    </groups>
    <users>
      <user name="device" group="devices" password="${file:device.hash}"/>
    </users>
  </swiftlet>
  DELETE -->
</router>
