terraform {
  backend "local" {
    path = "state"
  }
}

data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "../network/state" }
}

output "seen" {
  value = data.terraform_remote_state.network.outputs.name
}
