//! `check` and `run` refuse a bad file alike, and say where the fault is.

use spinetail_e2e::prelude::*;

/// The error must name the file, the last line that contains `culprit`, and each of `parts`.
#[track_caller]
fn expect_error(binary: Binary, xml: impl ToString, culprit: &str, parts: &[&str]) {
    let xml = xml.to_string();
    let line = xml[..xml.rfind(culprit).unwrap()].matches('\n').count() + 1;
    let place = format!("routerconfig.xml:{line}");
    let setup = binary.setup().config(xml);
    for mut process in [setup.spawn_check(), setup.spawn_run()] {
        process.expect_failure(&[&[&*place], parts].concat());
    }
    assert!(!setup.data_dir().exists());
}

fn a_misspelt_name_is_shown_with_the_nearest_valid_one(binary: Binary) {
    let config = Config::default;
    expect_error(binary, config().listener(r#"max-conections="1""#), "conections", &["conections", "max-connections"]);
    expect_error(binary, config().template(r#"idle-timout="1""#), "timout", &["idle-timout", "idle-timeout"]);
    expect_error(binary, config().net(r#"zombie-connection-timeout="1""#), "zombie", &["zombi-connection-timeout"]);
    expect_error(binary, config().swiftlet("sys$nett", "", ""), "nett", &["sys$nett"]);
    expect_error(binary, config().listener(r#"connection-template="defualt""#), "defualt", &["defualt", "default"]);
}

fn a_bad_value_is_shown_with_its_attribute(binary: Binary) {
    let config = Config::default;
    expect_error(binary, config().address(r#"port="70000""#), "70000", &["port", "70000"]);
    expect_error(binary, config().mqtt(r#"session-timeout="soon""#), "soon", &["session-timeout", "soon"]);
    expect_error(binary, config().template(r#"use-tcp-no-delay="yes""#), "yes", &["use-tcp-no-delay", "yes"]);
    expect_error(binary, config().template(r#"router-input-buffer-size="10""#), "router-input", &["1024"]);
    expect_error(binary, config().template(r#"reject-disconnect-delay="10""#), "reject", &["1000"]);
    expect_error(binary, config().host("127.0.0.0/99"), "/99", &["127.0.0.0/99"]);
}

fn an_unknown_socket_factory_is_never_served_as_plain_text(binary: Binary) {
    let config = Config::default().template(r#"socketfactory-class="com.example.Secure""#);
    expect_error(binary, config, "com.example", &["socketfactory-class"]);
}

fn a_host_name_that_may_not_be_resolved_is_an_error(binary: Binary) {
    let config = Config::default().host("gateway").net(r#"dns-resolve-enabled="false""#);
    binary.setup().config(config).spawn_check().expect_failure(&["gateway", "dns-resolve-enabled"]);
}

fn a_duplicate_port_is_an_error(binary: Binary) {
    let xml = r#"<router name="test"><swiftlet name="sys$mqtt"><listeners>
        <listener name="first" bindaddress="127.0.0.1" port="18830"/>
        <listener name="second" bindaddress="127.0.0.1" port="18830"/>
      </listeners></swiftlet></router>"#;
    expect_error(binary, xml, "second", &["18830"]);
}

fn broken_xml_is_an_error(binary: Binary) {
    expect_error(binary, "<router name=\"test\">\n<swiftlet name=\"sys$mqtt\">\n</router>\n", "</router>", &[]);
}

fn a_missing_variable_or_file_is_an_error(binary: Binary) {
    let port = |value| Config::default().address(&format!(r#"port="{value}""#));
    expect_error(binary, port("${env:SPINETAIL_UNSET}"), "${", &["SPINETAIL_UNSET"]);
    expect_error(binary, port("${file:missing.txt}"), "${", &["missing.txt"]);
}

on_every_binary!(
    a_misspelt_name_is_shown_with_the_nearest_valid_one,
    a_bad_value_is_shown_with_its_attribute,
    an_unknown_socket_factory_is_never_served_as_plain_text,
    a_host_name_that_may_not_be_resolved_is_an_error,
    a_duplicate_port_is_an_error,
    broken_xml_is_an_error,
    a_missing_variable_or_file_is_an_error,
);
