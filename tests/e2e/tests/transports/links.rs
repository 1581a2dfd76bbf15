//! Links over TLS, and links that a reload adds, keeps and removes.

use std::fs;
use std::path::Path;

use spinetail_e2e::Setup;
use spinetail_e2e::prelude::*;
use spinetail_e2e::transports::Authority;

use crate::{CERTIFICATE, link_address, listener, pattern, reload, router, with_certificates};

pub(crate) fn with_stores(setup: Setup) -> Setup {
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/transports/stores")).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), setup.dir().join(entry.file_name())).unwrap();
    }
    setup
}

fn hub_xml(attributes: &str) -> String {
    let links = format!(
        r#"<swiftlet name="sys$routing"><listeners>{}</listeners></swiftlet>"#,
        listener("sites", attributes, "")
    );
    router("hub", &listener("main", "", ""), &links)
}

fn connector(name: &str, hub: &Broker, attributes: &str) -> String {
    format!(r#"<connector name="{name}" hostname="127.0.0.1" port="{}" {attributes}/>"#, link_address(hub).port())
}

fn site_xml(connectors: &str) -> String {
    let routing = format!(
        r#"<swiftlet name="sys$routing"><connectors>{connectors}</connectors>
        <static-routes><static-route name="hub"/></static-routes></swiftlet>"#
    );
    router("site", &listener("main", "", ""), &routing)
}

#[track_caller]
fn assert_linked(site: &Broker, hub: &Broker) {
    let mut subscriber = hub.subscriber(V5, "subscriber", "t", 1);
    site.client(V5, "publisher").publish(Publish::new("$router/hub/t", pattern(300_000)).qos(1));
    assert!(subscriber.consume().payload == pattern(300_000));
}

fn every_kind_of_store_serves_both_ends_of_a_link(binary: Binary) {
    let stores = |keys, trust| {
        format!(
            r#"key-store="{keys}" key-store-password="changeit" trust-store="{trust}" trust-store-password="changeit""#
        )
    };
    for (at_hub, at_site) in [
        (stores("keys.jks", "trust.jks") + r#" key-store-type="JKS""#, stores("keys.p12", "trust.p12")),
        (stores("legacy.p12", "trust.p12"), stores("keys.pem", "trust.pem")),
    ] {
        let hub = with_stores(binary.setup()).config(hub_xml(&(at_hub + r#" client-auth="required""#))).start();
        assert_linked(&with_stores(binary.setup()).config(site_xml(&connector("up", &hub, &at_site))).start(), &hub);
    }
}

fn a_connector_verifies_the_issuer_and_the_name(binary: Binary) {
    let authority = Authority::new("ca");
    let hub = with_certificates(binary, &authority, "hub").config(hub_xml(CERTIFICATE)).start();
    let site = |attributes, system_roots| {
        let setup = binary.setup().file("ca.pem", authority.pem()).file("other.pem", Authority::new("other").pem());
        setup.env("SSL_CERT_FILE", system_roots).config(site_xml(&connector("up", &hub, attributes))).start()
    };
    let class = r#"socketfactory-class="com.swiftmq.net.JSSESocketFactory""#;
    site(class, "other.pem").log().expect(&["TLS failed", "trust-store"]);
    site(r#"trust-store="other.pem""#, "ca.pem").log().expect(&["TLS failed", "trust-store"]);
    site(r#"trust-store="ca.pem" server-name="hub.example.com""#, "ca.pem")
        .log()
        .expect(&["TLS failed", "server-name"]);
    assert_linked(&site(class, "ca.pem"), &hub);
}

fn a_router_may_only_have_the_name_in_its_certificate(binary: Binary) {
    let (authority, mutual) =
        (Authority::new("ca"), format!(r#"{CERTIFICATE} trust-store="ca.pem" use-certificate-name="true""#));
    let hub = with_certificates(binary, &authority, "hub")
        .config(hub_xml(&format!(r#"{mutual} client-auth="required""#)))
        .start();
    let site =
        |name| with_certificates(binary, &authority, name).config(site_xml(&connector("up", &hub, &mutual))).start();
    let impostor = site("another");
    hub.log().expect(&["the certificate is for router", "another"]);
    drop(impostor);
    assert_linked(&site("site"), &hub);
}

fn a_reload_adds_keeps_and_removes_connectors(binary: Binary) {
    let (hub, site) = (binary.setup().config(hub_xml("")).start(), binary.setup().config(site_xml("")).start());
    let (up, spare) = (connector("up", &hub, ""), connector("spare", &hub, r#"enabled="false""#));
    assert_eq!(reload(&site, &site_xml(&up)), [r#"added connector "up""#, "reloaded"]);
    assert_linked(&site, &hub);

    // The link's connector moves to another place in the list.
    assert_eq!(reload(&site, &site_xml(&format!("{spare}{up}"))), [r#"added connector "spare""#, "reloaded"]);
    assert_linked(&site, &hub);
    assert_eq!(site.log().matching(&["its settings have changed"]), [""; 0]);

    assert_eq!(reload(&site, &site_xml(&spare)), [r#"removed connector "up""#, "reloaded"]);
    site.log().expect(&["its settings have changed"]);
    reload(&site, &site_xml(&connector("spare", &hub, "")));
    assert_linked(&site, &hub);
}

fn a_reload_adds_a_static_route(binary: Binary) {
    let site = binary.setup().config(router("site", &listener("main", "", ""), "")).start();
    let mut client = site.client(V5, "client");
    assert_eq!(reload(&site, &site_xml("")), ["changed the routes, filters or rules of the network", "reloaded"]);
    client.publish(Publish::new("$router/hub/t", "waits").qos(1));
    let mut queues = site.setup().spawn(&["queues", "--data-dir", "data"]);
    queues.expect_success();
    queues.log().expect(&["rt$hub@site", " 1 "]);
}

on_every_binary!(
    every_kind_of_store_serves_both_ends_of_a_link,
    a_connector_verifies_the_issuer_and_the_name,
    a_router_may_only_have_the_name_in_its_certificate,
    a_reload_adds_keeps_and_removes_connectors,
    a_reload_adds_a_static_route,
);
also_with_threads!(a_router_may_only_have_the_name_in_its_certificate, a_reload_adds_keeps_and_removes_connectors);
