//! The client and its pool, against brokers that misbehave on purpose.

mod exchanges;
mod mock;
mod pool;
