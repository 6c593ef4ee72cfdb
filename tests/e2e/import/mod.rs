//! Taking over what exists, and handing it on.

mod blocks;
mod export;
mod kubernetes;
mod terraform;
