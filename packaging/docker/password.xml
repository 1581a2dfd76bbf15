<?xml version="1.0" encoding="UTF-8"?>
<!-- For SPINETAIL_PASSWORD: every address, and one user. -->
<router>
  <swiftlet name="sys$mqtt">
    <listeners>
      <listener name="mqtt" port="1883">
        <host-access-list><host-access-entry name="%"/></host-access-list>
      </listener>
    </listeners>
  </swiftlet>
  <swiftlet name="sys$authentication" authentication-enabled="true">
    <groups>
      <group name="all">
        <topic-grants>
          <topic-grant name="#"/>
          <topic-grant name="$EDC/#"/>
          <topic-grant name="$LOG/#"/>
          <topic-grant name="$SYS/#" publish-grant="false"/>
        </topic-grants>
      </group>
    </groups>
    <users>
      <user name="${env:SPINETAIL_USER}" group="all" password="${env:SPINETAIL_PASSWORD}"/>
    </users>
  </swiftlet>
</router>
