kind: site_data
key: billing-url
value_from_env: OUTSIDE_URL
secret: false
---
kind: job
name: send-invoice
title: Draw an invoice number, then book the invoice
trigger: {type: event, event_type: shop.order.shipped}
actions:
  - name: draw-number
    type: http_request
    method: POST
    url: "{{ siteData.get('billing-url') }}/invoice-numbers"
  - name: book
    type: http_request
    method: POST
    url: "{{ siteData.get('billing-url') }}/invoices"
    json:
      number: "{{ runData.get('draw-number').responseData.number }}"
      order: "{{ event.getData().id }}"
    retries: 1
