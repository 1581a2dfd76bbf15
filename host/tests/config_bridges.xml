<router name="site7">
  <swiftlet name="sys$bridge" home-broker="hub">
    <connections>
      <connection name="cloud" hostname="mqtt.example.com" port="1884" client-id="plant-7" protocol-version="3.1.1"
                  keepalive="30" pool-size="5" pool-expiry-time="2000" delivery-timeout="9000" max-in-flight="10"
                  retry-time="5000" bridge-state="quiesced">
        <bridge-credentials userid="site7" password="{xor}MiYvPiwsKG8tOw=="/>
        <topics>
          <topic name="sensors/#" direction="both" qos="2" remote-prefix="site7/"/>
          <topic name="#" direction="in" qos="0" local-prefix="cloud/" remote-prefix="all/"/>
          <topic name="#" local-prefix="up/"/>
        </topics>
      </connection>
      <connection name="hub" hostname="::1" port="80" websocket="true" connections-pooled="false"/>
    </connections>
  </swiftlet>
</router>
