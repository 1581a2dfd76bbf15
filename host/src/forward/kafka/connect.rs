//! Puts the black and white lists in front of every connection that librdkafka makes, to any broker.
//!
//! rdkafka has no safe way to set the connect callback, nor a way to reach the configuration before the producer
//! exists. So the producer is made knowing no broker, the callback is set, and only then are the brokers added.

#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use rdkafka::{
    ClientConfig, bindings,
    producer::{BaseProducer, Producer},
};

use super::{Kafka, ledger::Ledger};

pub(super) fn producer(kafka: &Kafka, ledger: Ledger) -> Result<BaseProducer<Ledger>, String> {
    let brokers = CString::new(&*kafka.brokers).map_err(|error| error.to_string())?;
    let config: ClientConfig = kafka.options.iter().map(|(name, value)| (name.into(), value.into())).collect();
    let producer: BaseProducer<Ledger> = config.create_with_context(ledger).map_err(|error| error.to_string())?;
    let client = producer.client().native_ptr();
    // SAFETY: The client is alive, and its configuration is a mutable part of it. Only a broker's thread reads the
    // callback, and the options name no broker, so no such thread can dial before the second call starts it.
    let added = unsafe {
        bindings::rd_kafka_conf_set_connect_cb(bindings::rd_kafka_conf(client).cast_mut(), Some(connect));
        bindings::rd_kafka_brokers_add(client, brokers.as_ptr())
    };
    if added > 0 { Ok(producer) } else { Err("none of the brokers is valid".into()) }
}

/// Starts a non-blocking connection, and gives 0 or an error number. `name` is the broker's `host:port`.
unsafe extern "C" fn connect(
    socket: c_int,
    address: *const libc::sockaddr,
    length: c_int,
    name: *const c_char,
    context: *mut c_void,
) -> c_int {
    // SAFETY: rdkafka makes the producer's context the opaque pointer, and keeps it until librdkafka's threads have
    // ended. librdkafka passes a C string and a whole socket address, which both last through this call.
    let (ledger, name, target) = unsafe { (&*context.cast::<Ledger>(), CStr::from_ptr(name), read(address)) };
    let name = name.to_string_lossy();
    let host = name.rsplit_once(':').map_or(&*name, |(host, _)| host);
    if !target.is_some_and(|target| ledger.may_dial(host, target)) {
        return libc::EACCES;
    }
    // SAFETY: These are the arguments that librdkafka would pass itself.
    if unsafe { libc::connect(socket, address, length as libc::socklen_t) } == 0 {
        return 0;
    }
    io::Error::last_os_error().raw_os_error().filter(|number| *number != libc::EINPROGRESS).unwrap_or(0)
}

/// # Safety
///
/// `address` must point to a whole socket address of the family that it states.
unsafe fn read(address: *const libc::sockaddr) -> Option<SocketAddr> {
    // SAFETY: The family says which type it is.
    unsafe {
        match c_int::from((*address).sa_family) {
            libc::AF_INET => {
                let v4 = address.cast::<libc::sockaddr_in>().read_unaligned();
                Some((Ipv4Addr::from(v4.sin_addr.s_addr.to_ne_bytes()), u16::from_be(v4.sin_port)).into())
            }
            libc::AF_INET6 => {
                let v6 = address.cast::<libc::sockaddr_in6>().read_unaligned();
                Some((Ipv6Addr::from(v6.sin6_addr.s6_addr), u16::from_be(v6.sin6_port)).into())
            }
            _ => None,
        }
    }
}
