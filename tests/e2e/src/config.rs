//! Writes a `routerconfig.xml` with one MQTT listener, on a free loopback port unless told otherwise.

use std::fmt;

/// A configuration file. Attributes are given as XML text, such as `max-connections="2"`.
#[derive(Clone, Debug)]
pub struct Config {
    name: String,
    mqtt: String,
    template: String,
    address: String,
    listener: String,
    hosts: Vec<String>,
    swiftlets: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            name: "test".into(),
            mqtt: String::new(),
            template: String::new(),
            address: r#"bindaddress="127.0.0.1" port="0""#.into(),
            listener: String::new(),
            hosts: Vec::new(),
            swiftlets: String::new(),
        }
    }
}

impl Config {
    /// Sets the router's name.
    pub fn name(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets the attributes of `sys$mqtt`.
    pub fn mqtt(self, attributes: &str) -> Self {
        Self { mqtt: attributes.into(), ..self }
    }

    /// Sets the attributes of the listener's connection template.
    pub fn template(self, attributes: &str) -> Self {
        Self { template: attributes.into(), ..self }
    }

    /// Replaces the listener's `bindaddress` and `port`.
    pub fn address(self, attributes: &str) -> Self {
        Self { address: attributes.into(), ..self }
    }

    /// Sets the listener's other attributes.
    pub fn listener(self, attributes: &str) -> Self {
        Self { listener: attributes.into(), ..self }
    }

    /// Adds an entry to the listener's host access list.
    pub fn host(mut self, entry: &str) -> Self {
        self.hosts.push(entry.into());
        self
    }

    /// Adds a swiftlet other than `sys$mqtt`.
    pub fn swiftlet(mut self, name: &str, attributes: &str, children: &str) -> Self {
        self.swiftlets += &format!("  <swiftlet name=\"{name}\" {attributes}>{children}</swiftlet>\n");
        self
    }

    /// Adds `sys$net` with these attributes.
    pub fn net(self, attributes: &str) -> Self {
        self.swiftlet("sys$net", attributes, "")
    }

    /// Adds `sys$queuemanager` with one queue controller that has these attributes.
    pub fn queue_controller(self, attributes: &str) -> Self {
        let list = format!(r#"<queue-controllers><queue-controller name="01" {attributes}/></queue-controllers>"#);
        self.swiftlet("sys$queuemanager", "", &list)
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, mqtt, template, address, listener, hosts, swiftlets } = self;
        let hosts: String = hosts.iter().map(|host| format!(r#"<host-access-entry name="{host}"/>"#)).collect();
        write!(
            f,
            r#"<router name="{name}">
  <swiftlet name="sys$mqtt" {mqtt}>
    <declarations>
      <connection-templates>
        <connection-template name="default" {template}/>
      </connection-templates>
    </declarations>
    <listeners>
      <listener name="mqtt" {address} {listener}>
        <host-access-list>{hosts}</host-access-list>
      </listener>
    </listeners>
  </swiftlet>
{swiftlets}</router>
"#
        )
    }
}
