//! Plan comments on GitHub, GitLab and Gitea.
