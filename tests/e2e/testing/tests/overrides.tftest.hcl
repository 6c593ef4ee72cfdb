override_resource {
  target = module.zone.random_id.zone
  values = { hex = "beef" }
}

run "one_resource_is_overridden" {
  variables {
    size = 1
  }
  assert {
    condition     = output.zone == "zonebeef" && startswith(random_pet.name.id, "shop-")
    error_message = "The resource was not overridden."
  }
}
