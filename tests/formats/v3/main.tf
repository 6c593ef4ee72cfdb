terraform {
  backend "local" {
    path = "state"
  }
}

resource "terraform_data" "app" {
  input = "second"
}

resource "terraform_data" "held" {
  input = "as it is"
}
