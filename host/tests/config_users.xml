<router name="hub">
  <swiftlet name="sys$accounts">
    <accounts>
      <account name="fleet"/>
      <account name="acme" parent="fleet" route-service="true"/>
    </accounts>
  </swiftlet>
  <swiftlet name="sys$authentication" authentication-enabled="true">
    <groups>
      <group name="devices">
        <topic-grants>
          <topic-grant name="${account}/${client}/#" durable-grant="false"/>
          <topic-grant name="+/+/config" publish-grant="false"/>
          <topic-deny name="+/+/config" subscribe="false" durable="false"/>
        </topic-grants>
      </group>
      <group name="sites"><topic-grants><topic-grant name="plant.%"/></topic-grants></group>
    </groups>
    <resource-limit-groups>
      <resource-limit-group name="public" max-connections="100"/>
      <resource-limit-group name="single" max-connections="1"/>
    </resource-limit-groups>
    <users>
      <user name="pump" password="hunter2" group="devices" account="acme" resource-limit-group="single">
        <host-access-list><host-access-entry name="10.0.0.0/8"/></host-access-list>
      </user>
      <user name="panel"/>
    </users>
  </swiftlet>
  <swiftlet name="sys$mqtt" max-sessions="11" max-subscriptions="12" max-topic-length="13" max-topic-levels="14"
      max-retained-size="15" max-pending-connections="-1" max-publish-rate="17" max-buffer-memory="1000018">
    <listeners><listener name="mqtt"/></listeners>
  </swiftlet>
  <swiftlet name="sys$routing">
    <listeners>
      <listener name="sites" port="4100">
        <routers>
          <router name="site-%" password="swordfish" group="sites">
            <speaks-for><router name="${router}-%"/></speaks-for>
          </router>
        </routers>
      </listener>
    </listeners>
  </swiftlet>
</router>
