//! A broker inside a tokio application. Devices connect to its port, and the application needs no socket.

use spinetail::Broker;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let broker = Broker::in_memory(64 << 20).listen(([127, 0, 0, 1], 0)).start().await?;
    println!("devices can connect to {}", broker.listeners()[0].address);

    let mut readings = broker.subscribe("sensors/#").await?;
    let publisher = broker.publisher().await?;
    publisher.publish("sensors/boiler", "71.5").await?;

    let reading = readings.receive().await?;
    println!("{}: {}", reading.topic, String::from_utf8_lossy(&reading.payload));
    assert_eq!(reading.payload, b"71.5");

    Ok(broker.shut_down().await?)
}

#[test]
fn a_reading_reaches_the_application() {
    main().unwrap();
}
