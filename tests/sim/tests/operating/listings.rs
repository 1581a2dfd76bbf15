//! Searching, sorting and paging, the retained values and the topic tree.

use spinetail_sim::router::inspect::{Answer, Data, PREVIEW_BYTES, Session, Subscription, TopicLevel};

use super::*;

/// The rows of all pages.
fn rows<T>(s: &mut Scenario, mut listing: Listing, query: impl Fn(Listing) -> Query) -> Vec<T>
where
    Page<T>: TryFrom<Answer, Error = Answer>,
{
    let mut rows = Vec::new();
    loop {
        let page: Page<T> = s.get(query(listing.clone()));
        assert!(page.items.len() <= listing.limit);
        rows.extend(page.items);
        let Some(next) = page.next else { return rows };
        listing.after = Some(next);
        s.advance(SECOND);
    }
}

fn pages(limit: usize, sort: Option<Sort>, descending: bool) -> Listing {
    Listing { limit, sort, descending, ..Listing::default() }
}

fn retain_all<'a>(s: &mut Scenario, topics: impl IntoIterator<Item = &'a str>) {
    let client = s.client("publisher");
    topics.into_iter().for_each(|topic| _ = s.publish(client, Publish::new(topic, "kept").retain()));
    s.advance(SECOND);
}

/// Each name, with `/` if it has children and `=` and its value.
fn level(s: &mut Scenario, parent: Option<&str>, limit: usize) -> Vec<String> {
    let query = |listing| Query::Topics { parent: parent.map(String::from), listing };
    let show = |level: TopicLevel| {
        let value = level.value.map(|it| format!("={}", String::from_utf8(it.payload.to_bytes().unwrap()).unwrap()));
        format!("{}{}{}", level.name, if level.has_children { "/" } else { "" }, value.unwrap_or_default())
    };
    rows(s, pages(limit, None, false), query).into_iter().map(show).collect()
}

#[test]
fn more_sessions_than_one_turn_looks_at_are_paged_searched_and_sorted() {
    let mut s = Scenario::new(small());
    let names = Vec::from_iter((0..2500).map(|number| format!("Dev.{:04}", number * 7 % 2500)));
    names.iter().for_each(|name| _ = s.client(name));
    let mut ids =
        |listing| Vec::from_iter(rows::<Session>(&mut s, listing, Query::Sessions).into_iter().map(|it| it.client_id));
    assert_eq!(ids(pages(300, None, false)), names);
    let mut sorted = names.clone();
    sorted.sort();
    assert_eq!(ids(pages(1000, Some(Sort::Name), false)), sorted);
    sorted.reverse();
    assert_eq!(ids(pages(999, Some(Sort::Messages), true)), sorted);
    assert_eq!(ids(Listing { search: "dev.249".into(), ..pages(3, Some(Sort::Name), true) }), sorted[..10]);

    let page: Page<Session> =
        s.get(Query::Sessions(Listing { search: ".1".into(), ..pages(5, Some(Sort::Name), false) }));
    assert_eq!((page.items.len(), page.total), (5, Some(1000)));
    let foreign = Listing { after: Some("7".into()), ..Listing::default() };
    assert!(matches!(s.ask(Query::Sessions(foreign)), Err(Refusal::Invalid(_))));
}

#[test]
fn queues_are_sorted_by_depth_and_by_an_age_that_grows_between_pages() {
    let mut s = Scenario::new(small());
    for (name, depth) in [("b", 2), ("c", 3), ("a", 1), ("d", 0)] {
        s.sleeper(name, name);
        s.publish_all(name, 0..depth, 10);
    }
    for (sort, descending, expected) in
        [(Sort::Messages, true, "cbad"), (Sort::Age, true, "bcad"), (Sort::Age, false, "dacb")]
    {
        let queues: Vec<Queue> = rows(&mut s, pages(1, Some(sort), descending), Query::Queues);
        assert_eq!(String::from_iter(queues.iter().map(|queue| &queue.name[..1])), expected);
    }
}

#[test]
fn one_clients_subscriptions_are_paged() {
    let mut s = Scenario::new(small());
    s.sleeper("other", "x");
    let (client, filters) = (s.client("a"), ["a/+", "b/#", "c", "$share/g/d", "$share/h/d"]);
    filters.iter().for_each(|filter| s.subscribe(client, filter, 1));
    for sort in [None, Some(Sort::Name)] {
        let query = |listing| Query::Subscriptions { client_id: Some("a".into()), listing };
        let found: Vec<Subscription> = rows(&mut s, pages(2, sort, false), query);
        assert_eq!(Vec::from_iter(found.iter().map(|it| &*it.filter)), filters);
    }
}

#[test]
fn retained_values_are_paged_by_topic_with_a_filter_and_a_search() {
    let mut s = Scenario::new(small());
    let topics = Vec::from_iter((0..20_000).map(|number| format!("site/{number:05}/state")));
    retain_all(&mut s, topics.iter().map(String::as_str).chain(["$EDC/x"]));
    let mut found = |filter: Option<&str>, search: &str, limit| {
        let query = |listing| Query::Retained { filter: filter.map(String::from), listing };
        let values: Vec<Message> = rows(&mut s, Listing { search: search.into(), limit, ..Listing::default() }, query);
        Vec::from_iter(values.into_iter().map(|value| value.topic))
    };
    assert_eq!(found(None, "", 1000), [&["$EDC/x".into()], &topics[..]].concat());
    assert_eq!(found(Some("+/+/state"), "/1999", 4), topics[19_990..]);
    assert_eq!(
        (found(Some("site/00007/#"), "", 1), found(None, "edc", 1)),
        (topics[7..8].into(), vec!["$EDC/x".into()])
    );
    let bad = Query::Retained { filter: Some("a/#/b".into()), listing: Listing::default() };
    assert!(matches!(s.ask(bad), Err(Refusal::Invalid(_))));
}

#[test]
fn the_tree_has_each_name_of_a_level_once_and_none_that_is_deleted() {
    // A router in a network keeps deletions.
    let mut s = Scenario::new(router("a", &[]));
    retain_all(&mut s, ["a", "a.b", "a/x", "a/y/z", "a//", "b/x", "b/y", "/c", "gone/x", "d", "d/gone"]);
    let client = s.client("eraser");
    ["gone/x", "d/gone", "b/x"].iter().for_each(|topic| _ = s.publish(client, Publish::new(*topic, "").retain()));
    s.advance(SECOND);
    for limit in [1, 2, 100] {
        assert_eq!(level(&mut s, None, limit), ["/", "a/=kept", "a.b=kept", "b/", "d=kept"]);
        assert_eq!(level(&mut s, Some("a"), limit), ["/", "x=kept", "y/"]);
    }
    assert_eq!(
        (level(&mut s, Some(""), 9), level(&mut s, Some("a/"), 9)),
        (vec!["c=kept".into()], vec!["=kept".into()])
    );
}

#[test]
fn topics_that_are_not_retained_are_in_the_tree_only_while_it_is_watched() {
    let mut s = Scenario::new(small());
    retain_all(&mut s, ["kept"]);
    s.publish_all("before", 0..1, 0);
    assert_eq!(level(&mut s, None, 9), ["kept=kept"]);
    s.publish_all("live/x", 1..3, 0);
    s.publish_all("kept", 3..4, 0);
    assert_eq!(level(&mut s, None, 9), ["kept=#000003", "live/"]);
    assert_eq!(level(&mut s, Some("live"), 9), ["x=#000002"]);
    s.advance(61 * SECOND);
    assert_eq!(level(&mut s, None, 9), ["kept=kept"]);
}

#[test]
fn a_watched_tree_keeps_only_so_many_topics_and_the_start_of_each_payload() {
    let mut s = Scenario::new(small());
    level(&mut s, None, 9);
    let client = s.client("publisher");
    (0..12_000).for_each(|number| _ = s.publish(client, Publish::new(format!("t/{number:05}"), "x")));
    s.publish(client, numbered("big", 0, 100_000));
    s.advance(SECOND);
    let names = level(&mut s, Some("t"), 1000);
    assert_eq!((names.len(), &*names[0]), (9999, "02001=x"));
    let page: Page<TopicLevel> = s.get(Query::Topics { parent: None, listing: Listing::default() });
    let big = page.items[0].value.as_ref().unwrap();
    assert!(matches!(&big.payload, Data::Text(text) if text.len() == PREVIEW_BYTES));
    assert_eq!((big.payload_bytes, big.truncated, page.items[0].retained), (100_000, true, false));
}
