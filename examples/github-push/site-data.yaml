kind: site_data
key: github-webhook-secret
value_from_env: GITHUB_WEBHOOK_SECRET
---
kind: site_data
key: tracker-url
value_from_env: OUTSIDE_URL
secret: false
