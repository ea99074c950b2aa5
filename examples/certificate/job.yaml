# A service that takes HTML at /convert, and answers with a PDF.
kind: site_data
key: converter-url
value_from_env: OUTSIDE_URL
secret: false
---
# It needs the file /legal/terms.pdf: PUT /api/v1/files/legal/terms.pdf
kind: job
name: mail-certificate
title: Make a certificate, add the terms, and mail it
trigger: {type: event, event_type: school.course.completed}
actions:
  - name: page
    type: render_template
    template_file: certificates/course.html
  - name: convert
    type: http_request
    method: POST
    url: "{{ siteData.get('converter-url') }}/convert"
    headers: {Content-Type: text/html; charset=utf-8}
    body: "{{ runData.get('page').content | safe }}"
    retries: 3
  - name: front
    type: create_file
    filename: front.pdf
    source: convert
  - name: with-terms
    type: merge_pdfs
    files: [front.pdf, /legal/terms.pdf]
    filename: certificate.pdf
  - name: mail
    type: send_email
    to: ["{{ event.getData().email }}"]
    subject: "Your certificate for {{ event.getData().course }}"
    body: "<p>Well done, {{ event.getData().name }}. Your certificate is attached.</p>"
    attachments: [certificate.pdf]
