resource "kubeadm_cluster" "kubernetes" {
  name          = "kubernetes"
  version       = "VERSION"
  endpoint      = "CONTROL:6443"
  control_plane = [digitalocean_droplet.control.host]
  workers = [
    { name = "worker", address = "WORKER", user = "root", bastion = digitalocean_droplet.control.host },
  ]
  pod_subnet                = "10.78.0.0/16"
  service_subnet            = "10.79.0.0/16"
  image_repository          = "lab.invalid"
  schedule_on_control_plane = true
  cluster_configuration = {
    apiServer = {
      certSANs = ["api.lab.invalid"]
      extraArgs = [
        {
          name  = "event-ttl"
          value = "2h"
        },
      ]
    }
    dns = {
      disabled = true
    }
    etcd = {
      local = {
        imageTag = "3.5.16-0"
      }
    }
  }
  kubelet_configuration = {
    evictionHard = {
      "imagefs.available" = "0%"
      "nodefs.available"  = "0%"
      "nodefs.inodesFree" = "0%"
    }
    imageGCHighThresholdPercent = 100
    maxPods                     = 42
  }
  kube_proxy_configuration = {
    conntrack = {
      maxPerCore = 0
    }
  }
  containerd_configuration = {
    plugins = {
      "io.containerd.grpc.v1.cri" = {
        cni = {
          bin_dir = "/usr/lib/cni"
        }
        registry = {
          configs = {
            "lab.invalid" = {
              auth = {
                password = var.kubernetes_secret_1
                username = "puller"
              }
            }
          }
        }
        restrict_oom_score_adj = true
      }
    }
  }
  kubelet_args = {
    v = "1"
  }

  air_gapped {
    binaries = "files/bin"
    images   = ["files/images"]
  }
}
