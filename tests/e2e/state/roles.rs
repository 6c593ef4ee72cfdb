//! Keys for the `s3` backend that come from a role or from a program.

use groundplan_lab::Minio;
use serde_json::json;

use super::place::Place;

const ONE: &str = r#"resource "terraform_data" "d" {}"#;

#[test]
fn the_backend_has_the_rights_of_the_role_that_it_assumes() {
    let minio = Minio::shared();
    let with_rights = |place: &Place, actions: &[&str]| {
        let statement =
            json!({ "Effect": "Allow", "Action": actions, "Resource": ["arn:aws:s3:::*"] });
        let policy = json!({ "Version": "2012-10-17", "Statement": [statement] });
        let role = json!({ "role_arn": "arn:aws:iam::1:role/ci", "duration": "20m", "policy": policy.to_string() });
        let endpoints = json!({ "s3": minio.endpoint(), "sts": minio.endpoint() });
        place
            .with(json!({ "assume_role": role, "endpoints": endpoints }))
            .project(ONE)
    };
    let place = Place::s3();
    let reader = with_rights(&place, &["s3:GetObject", "s3:ListBucket"]);
    reader.plan().says("1 to add");
    reader
        .run(&["apply", "-auto-approve"])
        .failure()
        .says("Cannot");

    with_rights(&place, &["s3:*"]).apply();
    reader.assert_in_sync();

    let stranger = place.with(json!({ "secret_key": "canary-4417" }));
    with_rights(&stranger, &["s3:*"])
        .run(&["plan"])
        .failure()
        .says("assuming the role")
        .never_says("canary");
}

#[test]
fn a_profile_takes_its_keys_from_a_credential_process() {
    let minio = Minio::shared();
    let place =
        Place::s3().with(json!({ "access_key": null, "secret_key": null, "profile": "ci" }));
    let project = place.project(ONE);
    project.write(
        "../home/.aws/config",
        "[profile ci]\r\ncredential_process = cat \"the keys.json\"\r\n",
    );
    project.run(&["plan"]).failure().says("credential_process");

    let keys = json!({ "Version": 1, "AccessKeyId": minio.access_key(), "SecretAccessKey": minio.secret_key() });
    project.write("the keys.json", keys.to_string()).apply();
    project.assert_in_sync();
    project.assert_only_these_hold(minio.secret_key(), &["the keys.json"]);
}
