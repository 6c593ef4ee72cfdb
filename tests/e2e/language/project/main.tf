terraform {
  required_providers {
    terraform = { source = "terraform.io/builtin/terraform" }
  }
}

resource "terraform_data" "pending" {
  input = "never applied"
}

locals {
  name     = "web"
  greeting = "Hello, $${name}!"
  secret   = sensitive("canary")
  servers  = [{ name = "a", ports = [80, 443] }, { name = "b", ports = [22, 53] }]

  unknown = [1][length(terraform_data.pending.id)]
  later = {
    text   = tostring(local.unknown)
    count  = tonumber(local.unknown)
    flag   = tobool(local.unknown)
    names  = tobool(local.unknown) ? tolist(["a"]) : null
    tags   = tobool(local.unknown) ? tomap({ a = "b" }) : null
    server = tobool(local.unknown) ? { name = "a" } : null
  }
}
