# Zendesk Sunshine Conversations, v2 webhooks. A record holds several events, and only some are messages.

(.events // error("not a Sunshine Conversations webhook: it has no `events`"))[]
| .payload.conversation.id as $conversation
| if .type == "conversation:message" then
    .payload.message
    | select(.content.text or .content.htmlText)
    | {
        dialogue_id: $conversation,
        turn_id: .id,
        speaker: (.author.displayName // .author.userId),
        role: (if .author.type == "user" then "customer"
               elif any(.author.subtypes[]?; . == "AI") or .source.type == "zd:answerBot" then "bot"
               else "agent" end),
        text: (.content.text // (.content.htmlText | html_text)),
        timestamp: .received,
        meta: {channel: .source.type}
      }
  elif .type == "conversation:remove" then
    {action: "delete", dialogue_id: $conversation, timestamp: .createdAt}
  else empty end
