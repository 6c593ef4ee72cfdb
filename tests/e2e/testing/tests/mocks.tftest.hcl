mock_provider "random" {
  mock_resource "random_pet" {
    defaults = {
      id = "rex"
    }
  }
}

variables {
  size = 1
}

run "defaults" {
  assert {
    condition     = output.nodes == ["rex-0"] && length(output.zone) > 4
    error_message = "The mock was not used."
  }
}

run "a_module_is_overridden" {
  command = plan
  override_module {
    target  = module.zone
    outputs = { name = "fixed" }
  }
  assert {
    condition     = output.zone == "fixed"
    error_message = "The module was not overridden."
  }
}
