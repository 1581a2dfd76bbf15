//! Each limit in the file takes effect, and the log names it.

use spinetail_e2e::prelude::*;

use crate::{login, user, with_authentication};

fn each_limit_on_a_client_is_named_in_the_log(binary: Binary) {
    let reach = |attribute: &str, value: u32, exceed: fn(&Broker, &mut Client)| {
        let broker = binary.start_with(Config::default().mqtt(&format!(r#"{attribute}="{value}""#)));
        let mut client = broker.client(V5, "c");
        exceed(&broker, &mut client);
        broker.log().expect(&[&format!("{attribute} of {value}")]);
    };
    reach("max-sessions", 1, |broker, _| assert_eq!(broker.refusal(V311, Connect::new("second")), 3));
    reach("max-subscriptions", 1, |_, client| {
        assert_eq!(client.request(Subscribe::new(1, ["a", "b"].map(|filter| Filter::new(filter, 0)))), [0, 0x97]);
    });
    reach("max-topic-length", 3, |_, client| assert_eq!(client.try_publish(Publish::new("abcd", "").qos(1)), 0x90));
    reach("max-topic-levels", 2, |_, client| assert_eq!(client.try_publish(Publish::new("a/b/c", "").qos(1)), 0x90));
    reach("max-retained-size", 500, |_, client| {
        assert_eq!(client.try_publish(Publish::new("a", vec![0; 501]).qos(1).retain()), 0x97);
    });
    reach("max-pending-connections", 1, |broker, _| {
        let _silent = [broker.open(V5), broker.open(V5)];
        broker.log().expect(&["max-pending-connections"]);
    });
    reach("max-publish-rate", 2, |_, client| {
        client.send(Publish::new("a", "").encode(V5).repeat(100));
        client.expect_closed(0x96);
    });
    reach("max-buffer-memory", 65_536, |_, client| {
        // The broker may close before all of it is written.
        let _ = client.try_send(Publish::new("a", vec![0; 2 << 20]));
    });
}

fn a_resource_limit_group_limits_each_of_its_users(binary: Binary) {
    let limits = r#"<resource-limit-group name="public" max-connections="1"/>"#;
    let users = user("a", "public") + &user("b", "public");
    let children = format!("<resource-limit-groups>{limits}</resource-limit-groups><users>{users}</users>");
    let broker = binary.start_with(with_authentication(&children));
    let _connected = ["a", "b"].map(|name| broker.connect(V5, login(name, name)));
    assert_eq!(broker.refusal(V5, login("a", "second")), 0x97);
    broker.log().expect(&["user", "max-connections of 1"]);
}

on_every_binary!(each_limit_on_a_client_is_named_in_the_log, a_resource_limit_group_limits_each_of_its_users);
