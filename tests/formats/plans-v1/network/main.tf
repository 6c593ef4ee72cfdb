terraform {
  backend "local" {
    path = "state"
  }
}

resource "terraform_data" "net" {
  input = "two"
}

output "name" {
  value = terraform_data.net.output
}
