resource "random_id" "zone" {
  byte_length = 2
}

output "name" {
  value = "zone${random_id.zone.hex}"
}
