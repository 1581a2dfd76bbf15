//! Publishers and subscribers in the broker's process.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    task::Poll,
    time::Duration,
};

use spinetail::{Broker, Fault, Message, QoS, ReasonCode, Subscriber};
use tokio::task::JoinSet;

use crate::{ANY_PORT, PATIENCE, in_memory, next, over_tcp, reason};

async fn archive(broker: &Broker) -> Subscriber {
    broker.client().id("archive").keep_session(Duration::MAX).subscribe("a/#").await.unwrap()
}

async fn poll_once<F: Future>(mut future: Pin<&mut F>) -> Poll<F::Output> {
    poll_fn(|context| Poll::Ready(future.as_mut().poll(context))).await
}

#[tokio::test]
async fn messages_pass_both_ways_between_the_process_and_a_socket() {
    let broker = in_memory().listen(ANY_PORT).threads(3).start().await.unwrap();
    let mut device = over_tcp(broker.local_addr().unwrap()).unwrap();
    device.subscribe("down", QoS::AtLeastOnce).unwrap();
    let mut subscriber = broker.subscribe("up").await.unwrap();

    device.publish(&Message::new("up", "reading").qos(QoS::AtLeastOnce)).unwrap();
    assert_eq!(next(&mut subscriber).await, "reading");
    broker.publisher().await.unwrap().publish("down", "command").await.unwrap();
    assert_eq!(device.receive(PATIENCE).unwrap().unwrap().payload, b"command");
}

#[tokio::test]
async fn every_qos_and_a_large_retained_message_arrive_as_sent() {
    let broker = in_memory().start().await.unwrap();
    let mut subscriber = broker.client().qos(QoS::ExactlyOnce).subscribe("q").await.unwrap();
    let publisher = broker.publisher().await.unwrap();
    for qos in [QoS::AtMostOnce, QoS::AtLeastOnce, QoS::ExactlyOnce].repeat(700) {
        let message = Message::new("q", "x").qos(qos);
        publisher.send(message.clone()).await.unwrap();
        assert_eq!(subscriber.receive().await.unwrap(), message);
    }
    let kept = Message::new("kept", vec![7; 2 << 20]).qos(QoS::AtLeastOnce).retain(true);
    publisher.send(kept.clone()).await.unwrap();
    subscriber.unsubscribe("q").await.unwrap();
    publisher.publish("q", "unheard").await.unwrap();
    subscriber.subscribe("kept").await.unwrap();
    assert!(subscriber.receive().await.unwrap() == kept);
}

#[tokio::test]
async fn a_completed_publish_is_in_the_files_while_the_broker_still_runs() {
    let (directory, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let broker = Broker::in_directory(directory.path()).start().await.unwrap();
    drop(archive(&broker).await);
    broker.publisher().await.unwrap().publish("a/1", "durable").await.unwrap();
    for entry in directory.path().read_dir().unwrap().map(Result::unwrap) {
        // The control socket cannot be copied, and a file that upkeep has just renamed holds no message.
        let _ = std::fs::copy(entry.path(), copy.path().join(entry.file_name()));
    }
    let restored = Broker::in_directory(copy.path()).start().await.unwrap();
    assert_eq!(next(&mut archive(&restored).await).await, "durable");
}

#[tokio::test]
async fn a_backlog_from_many_tasks_waits_for_a_slow_subscriber_and_keeps_its_order() {
    const COUNT: usize = 5000;
    let broker = in_memory().start().await.unwrap();
    let (mut subscriber, publisher) = (broker.subscribe("n").await.unwrap(), broker.publisher().await.unwrap());
    let mut tasks = JoinSet::new();
    for number in 0..COUNT {
        let publisher = publisher.clone();
        tasks.spawn(async move { publisher.publish("n", format!("{number:<4000}")).await.unwrap() });
    }
    tasks.join_all().await;
    for number in 0..COUNT {
        assert_eq!(next(&mut subscriber).await.trim(), number.to_string());
    }
}

#[tokio::test]
async fn a_full_store_in_memory_refuses_until_it_is_drained() {
    const SIZE: usize = 2 << 20;
    let broker = Broker::in_memory(SIZE as u64).start().await.unwrap();
    drop(archive(&broker).await);
    let (publisher, payload) = (broker.publisher().await.unwrap(), |number| format!("{number:<1000}"));
    let mut accepted = 0;
    let refusal = loop {
        match publisher.publish("a/1", payload(accepted)).await {
            Ok(()) => accepted += 1,
            refusal => break refusal,
        }
        assert!(accepted * 1000 < SIZE);
    };
    assert_eq!(reason(refusal), ReasonCode::QUOTA_EXCEEDED);
    assert!(accepted > 0);

    let mut subscriber = archive(&broker).await;
    for number in 0..accepted {
        assert_eq!(next(&mut subscriber).await, payload(number));
    }
    subscriber.acknowledge();
    let until_freed = async {
        while publisher.publish("a/1", "again").await.is_err() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, until_freed).await.unwrap();
    assert_eq!(next(&mut subscriber).await, "again");
}

#[tokio::test]
async fn a_message_is_delivered_again_unless_its_handling_was_acknowledged() {
    let broker = in_memory().start().await.unwrap();
    let (mut subscriber, publisher) = (archive(&broker).await, broker.publisher().await.unwrap());
    for payload in ["first", "second", "third"] {
        publisher.publish("a/1", payload).await.unwrap();
    }
    assert_eq!([next(&mut subscriber).await, next(&mut subscriber).await], ["first", "second"]);
    drop(subscriber);

    let mut subscriber = archive(&broker).await;
    assert_eq!(next(&mut subscriber).await, "second");
    subscriber.acknowledge();
    drop(subscriber);
    assert_eq!(next(&mut archive(&broker).await).await, "third");
}

#[tokio::test]
async fn each_of_several_calls_gets_its_own_answer_and_a_cancelled_one_disturbs_none() {
    let broker = in_memory().user("app", "secret").grant("yes/#").start().await.unwrap();
    let client = broker.client().login("app", "secret");
    let (mut subscriber, publisher) =
        (client.clone().subscribe("yes/#").await.unwrap(), client.publisher().await.unwrap());
    assert!(poll_once(pin!(subscriber.receive())).await.is_pending());
    let _ = poll_once(pin!(subscriber.subscribe("no/#"))).await;
    let _ = poll_once(pin!(publisher.publish("no/1", "cancelled"))).await;

    let (first, refused, invalid, last) = tokio::join!(
        biased;
        publisher.publish("yes/1", "first"),
        publisher.publish("no/2", "refused"),
        publisher.publish("yes/+", "invalid"),
        publisher.publish("yes/3", "last"),
    );
    first.and(last).unwrap();
    assert_eq!(reason(refused), ReasonCode::NOT_AUTHORIZED);
    assert!(matches!(invalid.unwrap_err().fault, Fault::Invalid(_)));
    subscriber.subscribe("yes/too").await.unwrap();
    assert_eq!([next(&mut subscriber).await, next(&mut subscriber).await], ["first", "last"]);
}

#[tokio::test]
async fn a_client_whose_id_is_taken_over_is_told_so() {
    let broker = in_memory().start().await.unwrap();
    let mut old = archive(&broker).await;
    let _new = archive(&broker).await;
    assert_eq!(reason(old.receive().await), ReasonCode::SESSION_TAKEN_OVER);
}

#[tokio::test]
async fn a_stop_ends_every_wait_and_fails_every_later_call() {
    let broker = in_memory().start().await.unwrap();
    let (client, publisher) = (broker.client(), broker.publisher().await.unwrap());
    let (mut waiting, mut idle) = (broker.subscribe("a").await.unwrap(), broker.subscribe("a").await.unwrap());
    let (received, stopped) = tokio::join!(biased; waiting.receive(), broker.shut_down());
    stopped.unwrap();
    let later =
        [reason(idle.receive().await), reason(publisher.publish("a", "").await), reason(client.publisher().await)];
    assert_eq!((reason(received), later), (ReasonCode::SERVER_SHUTTING_DOWN, [ReasonCode::SERVER_SHUTTING_DOWN; 3]));
}
