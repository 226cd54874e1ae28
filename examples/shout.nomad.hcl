# A batch job that is called like a function. With "muster agent -dev" running:
#
#   muster job run examples/shout.nomad.hcl
#   echo hello | muster job dispatch -meta ending='!!' shout -
#   muster alloc logs ALLOC      # the ID that the dispatch printed
job "shout" {
  type = "batch"

  parameterized {
    payload       = "required"
    meta_optional = ["ending"]
  }

  meta {
    ending = "!" # unless the dispatch gives another
  }

  group "shout" {
    task "shout" {
      driver = "raw_exec"

      dispatch_payload {
        file = "words"
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"$(tr a-z A-Z <\"$NOMAD_TASK_DIR/words\")$NOMAD_META_ending\""]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
