<?xml version="1.0" encoding="UTF-8"?>
<!-- The hub of the README's quick start. It only listens. -->
<router name="hub">
  <swiftlet name="sys$mqtt">
    <listeners><listener name="mqtt" bindaddress="127.0.0.1" port="18842"/></listeners>
  </swiftlet>
  <swiftlet name="sys$routing">
    <listeners><listener name="sites" bindaddress="127.0.0.1" port="14142"/></listeners>
  </swiftlet>
</router>
