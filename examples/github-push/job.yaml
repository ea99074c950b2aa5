kind: job
name: github-push
title: Tell the issue tracker of each commit on the default branch
trigger:
  type: web
  path: github/push
  auth: {type: github, secret: github-webhook-secret}
  dedupe: "{{ event.getRequest().headers['X-GitHub-Delivery'] }}"
conditions:
  - expression: event.getData().ref == 'refs/heads/' ~ event.getData().repository.default_branch
actions:
  - name: each-commit
    type: loop
    source: {body: commits}
    actions:
      - name: tell-tracker
        type: http_request
        method: POST
        url: "{{ siteData.get('tracker-url') }}/commits"
        json:
          sha: "{{ loopElement.id }}"
          message: "{{ loopElement.message }}"
          repository: "{{ event.getData().repository.full_name }}"
        retries: 3
