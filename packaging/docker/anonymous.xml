<?xml version="1.0" encoding="UTF-8"?>
<!-- For SPINETAIL_ALLOW_ANONYMOUS: every address, and no password. -->
<router>
  <swiftlet name="sys$mqtt">
    <listeners>
      <listener name="mqtt" port="1883">
        <host-access-list><host-access-entry name="%"/></host-access-list>
      </listener>
    </listeners>
  </swiftlet>
</router>
