//! Boots a lab host for each name given, and opens a shell as the lab's client. Leaving it removes them.

use groundplan_lab::Lab;

fn main() {
    let lab = Lab::start();
    let hosts = lab.boot_all(std::env::args().skip(1));
    for host in &hosts {
        println!("{} {} {} {}", host.name(), host.address(), host.private_address(), host.host_key());
    }
    println!("The key for root is $LAB_KEY, {}.", lab.key_file().display());
    lab.command("bash").env("LAB_KEY", lab.key_file()).status().unwrap();
}
