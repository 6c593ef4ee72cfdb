//! Taking over what exists.

mod blocks;
mod terraform;
