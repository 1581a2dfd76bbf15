"""Everything that is measured, in the order of the tables."""

from items import network, operator, state, traffic

ITEMS = [
    *traffic.HEADLINE,
    *network.HEADLINE,
    *state.HEADLINE,
    *traffic.WIDE,
    *state.WIDE,
    *network.WIDE,
    *operator.OPERATOR,
    *traffic.THREADS,
    *traffic.RUNTIMES,
]

# These need servers of their own, and are programs of their own.
EXAMPLE = "cargo run --release -p spinetail-interop"
ELSEWHERE = {
    "bridges": f"{EXAMPLE} --example bridge_benchmark -- --messages N",
    "kafka": f"{EXAMPLE} --features kafka --example forward_benchmark -- kafka --messages N",
    "rest": f"{EXAMPLE} --features kafka --example forward_benchmark -- rest --messages N",
}
