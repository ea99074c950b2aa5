kind: site_data
key: crm-url
value_from_env: OUTSIDE_URL
secret: false
---
kind: site_data
key: crm-api-key
value_from_env: CRM_API_KEY
