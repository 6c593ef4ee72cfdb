terraform {
  backend "local" {}
}

variable "password" {
  sensitive = true
}

# first, killed or last
variable "stage" {
  default = "last"
}

resource "terraform_data" "values" {
  input = {
    list    = tolist(["a", "b"])
    set     = toset([1, 2])
    map     = tomap({ "$key" = true })
    largest = 9007199254740993
    secret  = var.password
  }
}

resource "terraform_data" "old" {
  count = var.stage == "last" ? 0 : 1
}

resource "terraform_data" "second" {
  count = var.stage == "first" ? 0 : 1
  input = [var.stage, var.password]
}

resource "time_sleep" "wait" {
  count           = var.stage == "first" ? 0 : 1
  create_duration = var.stage == "killed" ? "1h" : "0s"
  depends_on      = [terraform_data.second]
}

output "largest" {
  value = terraform_data.values.output.largest
}
