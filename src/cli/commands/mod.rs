pub mod apply;
pub mod output;
pub mod plan;
pub mod show;
pub mod version;
