//! `explain` names the recipients, the path and the grant.

use crate::prelude::*;

fn explain_names_each_recipient_and_the_path_to_it(binary: Binary) {
    let ([site, _relay, hub], _links) = chain(["site", "relay", "hub"].map(|name| Plan::new(name, binary)));
    let shell = Shell::new(binary, &site);
    hub.absent_subscriber(V5, "office", "tank/#", 1);
    site.absent_subscriber(V5, "logger", "+/level", 1);
    let _clients = [site.subscriber(V5, "panel", "tank/level", 0), site.subscriber(V5, "other", "pump", 0)];
    site.await_interest("hub", 1);

    let text = shell.text(&["explain", "tank/level"]);
    assert!(text.starts_with("Topic \"tank/level\" has 3 subscribers.\n"), "{text}");
    assert_eq!(cells(&text, "router")[3..], ["tank/#", "rt$hub@site", "relay > hub", "be sent now"]);
    let recipients = &shell.json(&["explain", "tank/level"])["recipients"];
    let logger = recipients.as_array().unwrap().iter().find(|it| it["name"] == "logger").unwrap();
    assert_has(logger, json!({"online": false, "queue": "logger$mqtt", "filters": ["+/level"]}));
    assert_eq!(shell.text(&["explain", "nothing"]), "Topic \"nothing\" has 0 subscribers.\n");
    shell.refusal(&["explain", "tank/#"], "tank/#");
}

fn explain_names_the_grant_that_allows_a_user_and_says_when_none_does(binary: Binary) {
    let users = r#"<groups><group name="own"><topic-grants><topic-grant name="${user}/#"/></topic-grants></group></groups>
                   <users><user name="u1" password="secret" group="own"/></users>"#;
    let config = Config::default().swiftlet("sys$authentication", r#"authentication-enabled="true""#, users);
    let broker = binary.start_with(config);
    let shell = Shell::new(binary, &broker);
    let allowed = shell.text(&["explain", "u1/x", "--user", "u1"]);
    let row = cells(&allowed, "u1");
    assert_eq!(row[1..3], ["publish", "allowed"]);
    assert!(row[3].contains("${user}/#"), "{allowed}");
    assert_eq!(column(&shell.json(&["explain", "u2/x", "--user", "u1"])["permissions"], "allowed"), [false; 3]);
    shell.refusal(&["explain", "u1/x", "--user", "stranger"], "\"stranger\"");
}

on_every_binary!(
    explain_names_each_recipient_and_the_path_to_it,
    explain_names_the_grant_that_allows_a_user_and_says_when_none_does,
);
