# It needs the file /brand/logo.svg: PUT /api/v1/files/brand/logo.svg
kind: job
name: mail-invoice
title: Lay out an order's invoice, and mail it
trigger: {type: event, event_type: shop.order.invoiced}
actions:
  - name: invoice
    type: render_pdf
    template_file: invoices/invoice.html
    filename: invoice.pdf
  - name: mail
    type: send_email
    to: ["{{ event.getData().email }}"]
    subject: "Invoice {{ event.getData().number }}"
    body: "<p>Your invoice is attached.</p>"
    attachments: [invoice.pdf]
