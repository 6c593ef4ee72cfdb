//! What belongs to the account as a whole.

records! {
    AccountLimits { droplet_limit: Option<usize> }

    Key { id: u64, name: String, public_key: String, fingerprint: String }

    Tag { name: String, resources: Tagged }

    Tagged {
        count: u64,
        droplets: Count,
        images: Count,
        volumes: Count,
        volume_snapshots: Count,
        databases: Count,
    }

    Count { count: u64 }

    Project {
        id: String,
        name: String,
        description: String,
        purpose: String,
        environment: String,
        is_default: bool,
        owner_uuid: String,
        owner_id: u64,
        created_at: String,
        updated_at: String,
        /// The URNs, which take a request of their own.
        resources: Vec<String>,
    }

    ProjectResource { urn: String }
}

identified! {
    Key: "ssh_key" by id,
    Tag: "tag" by name,
    Project: "project" by id,
    ProjectResource: "resource" by urn,
}
