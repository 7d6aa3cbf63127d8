// Pages written for these tests, after the markup of each kind of forum. Each takes posts as { id, name, text }.

const each = (posts, make) => posts.map(make).join("\n");
const WHEN = '<time datetime="2026-03-04T10:00:00Z">Mar 4, 2026</time>';
export const TITLE = "The kettle trips the fuse";

/** All the words of the site, and not of the page, begin with CHROME. */
export const site = (content, head = "") => `<!doctype html><html><head><title>${TITLE}</title>${head}</head><body>
<div id="top"><a href="/">CHROME home</a> <a href="/new">CHROME new</a> <a href="/login">CHROME log in</a></div>
${content}
<div class="sidebar"><h3>CHROME sidebar</h3><p>CHROME Be kind to each other.</p></div>
<div class="legal">CHROME All rights reserved.</div></body></html>`;

const nested = ([post, ...later], make) => (post === undefined ? "" : make(post, nested(later, make)));
const title = `<h1>${TITLE}</h1>`;

export const FORUMS = {
  "bare articles": (posts) =>
    `<main>${title}${each(posts, ({ name, text }) => `<article class="message message--post" data-author="${name}"><p>${text}</p></article>`)}</main>`,

  XenForo: (posts) => `<div class="p-body-main p-body-main--withSidebar"><div class="p-body-header">${title}</div>
    <div class="block block--messages"><div class="block-body js-replyNewMessageContainer">${each(
      posts,
      ({ id, name, text }) => `<article class="message message--post js-post" data-author="${name}" id="js-post-${id}">
      <div class="message-inner"><div class="message-cell message-cell--user"><section class="message-user">
      <div class="message-avatar"><a href="/members/${name}.${id}/" class="avatar"><img src="/CHROME.png"></a></div>
      <h4 class="message-name"><a href="/members/${name}.${id}/" class="username">${name}</a></h4></section></div>
      <div class="message-cell message-cell--main"><header class="message-attribution"><a href="post-${id}">${WHEN}</a></header>
      <div class="message-content"><div class="message-userContent"><article class="message-body"><div class="bbWrapper">${text}</div></article></div>
      <aside class="message-signature">CHROME my motto</aside></div>
      <footer class="message-footer"><div class="message-actionBar"><a href="/like">CHROME like</a></div></footer></div></div></article>`,
    )}</div></div></div>`,

  phpBB: (posts) =>
    `<div id="page-body"><h2 class="topic-title"><a href="./viewtopic.php?t=1">${TITLE}</a></h2>${each(
      posts,
      ({ id, name, text }) => `<div id="p${id}" class="post has-profile bg${(id % 2) + 1}"><div class="inner">
    <dl class="postprofile"><dt><a href="./memberlist.php?u=${id}" class="username">${name}</a></dt><dd>Posts: 12</dd></dl>
    <div class="postbody"><h3><a href="#p${id}">Re: ${TITLE}</a></h3><ul class="post-buttons"><li><a href="/q">CHROME quote</a></li></ul>
    <p class="author">by <strong>${name}</strong> » ${WHEN}</p><div class="content">${text}</div>
    <div class="signature">CHROME my motto</div></div></div></div>`,
    )}<div class="stat-block online-list"><h3>CHROME Who is online</h3><p>CHROME 2 guests</p></div></div>`,

  "vBulletin 4": (posts) =>
    `${title}<ol id="posts" class="posts">${each(
      posts,
      ({ id, name, text }) => `<li class="postbit postbitim postcontainer old" id="post_${id}">
    <div class="posthead"><span class="date">03-04-2026</span></div><div class="userinfo"><div class="popupmenu memberaction">
    <a class="username" href="member.php?u=${id}"><strong>${name}</strong></a></div></div><div class="postbody"><div class="content">
    <div id="post_message_${id}"><blockquote class="postcontent restore">${text}</blockquote></div></div></div></li>`,
    )}</ol>`,

  "vBulletin 3": (posts) =>
    `<div id="posts">${each(
      posts,
      ({ id, name, text }) => `<div align="center"><div class="page"><table id="post${id}" class="tborder">
    <tr><td class="thead">03-04-2026, 10:00 AM</td><td class="thead">#${id}</td></tr>
    <tr><td class="alt2"><div id="postmenu_${id}"><a class="bigusername" href="member.php?u=${id}">${name}</a></div></td>
    <td class="alt1" id="td_post_${id}"><div id="post_message_${id}">${text}</div></td></tr></table></div></div>`,
    )}</div>`,

  "Discourse for crawlers": (
    posts,
  ) => `<div id="main-outlet" class="wrap" role="main"><div id="topic-title">${title}</div>
    <div itemscope itemtype="http://schema.org/DiscussionForumPosting">${each(
      posts,
      ({ id, name, text }) => `<div id="post_${id}" class="topic-body crawler-post"><div class="crawler-post-meta">
      <span class="creator" itemprop="author"><a href="/u/${name}"><span itemprop="name">${name}</span></a></span>${WHEN}</div>
      <div class="post" itemprop="text"><p>${text}</p></div></div>`,
    )}</div><div id="related-topics"><h3>CHROME Related</h3><a href="/t/b/2">CHROME other topic</a></div></div>`,

  "Discourse without scripts": (posts) => `<noscript>${FORUMS["Discourse for crawlers"](posts)}</noscript>`,

  "Stack Exchange"([question, comment, ...answers]) {
    const body = ({
      id,
      name,
      text,
    }) => `<div class="post-layout"><div class="votecell"><button>CHROME up</button>4</div>
      <div class="s-prose js-post-body" itemprop="text"><p>${text}</p></div><div class="js-post-menu"><a href="/s">CHROME share</a></div>
      <div class="post-signature"><div class="user-details" itemprop="author"><a href="/users/${id}/x">${name}</a></div></div></div>`;
    return `<div id="content"><div itemscope itemtype="https://schema.org/Question"><div id="question-header">${title}</div>
      <div id="mainbar" role="main"><div class="question js-question" id="question">${body(question)}
      <div class="comments"><ul class="comments-list"><li class="comment"><div class="comment-body"><span class="comment-copy">${comment.text}</span>
      – <a href="/users/9/x" class="comment-user">${comment.name}</a></div></li></ul></div></div>
      <div id="answers">${each(answers, (answer) => `<div id="answer-${answer.id}" class="answer js-answer">${body(answer)}</div>`)}</div></div>
      <div id="sidebar"><div class="module"><a href="/q/2">CHROME hot question</a></div></div></div></div>`;
  },

  "Hacker News": ([question, ...replies]) => `<center><table id="hnmain"><tr><td><table class="fatitem">
    <tr class="athing submission" id="1"><td class="title"><span class="titleline"><a href="item?id=1">${TITLE}</a></span></td></tr>
    <tr><td class="subtext"><span class="score">5 points</span> by <a href="user?id=x" class="hnuser">${question.name}</a></td></tr>
    <tr><td><div class="toptext">${question.text}</div></td></tr></table><table class="comment-tree">${each(
      replies,
      ({
        id,
        name,
        text,
      }) => `<tr class="athing comtr" id="${id}"><td><table><tr><td class="ind" indent="0"></td><td class="default">
      <div><span class="comhead"><a href="user?id=x" class="hnuser">${name}</a> <span class="age"><a href="item?id=${id}">2 hours ago</a></span></span></div>
      <div class="comment"><div class="commtext c00">${text}</div></div></td></tr></table></td></tr>`,
    )}</table></td></tr></table></center>`,

  "old Reddit"([question, ...replies]) {
    const entry = ({
      name,
      text,
    }) => `<div class="entry"><p class="tagline"><a href="/user/${name}" class="author">${name}</a> ${WHEN}</p>
      <form class="usertext"><div class="usertext-body"><div class="md"><p>${text}</p></div></div></form>
      <ul class="flat-list buttons"><li><a href="/p">CHROME permalink</a></li></ul></div>`;
    return `<div class="side"><div class="md"><p>CHROME rules of this place.</p></div></div><div class="content" role="main">
      <div id="siteTable"><div class="thing link self" data-author="${question.name}"><p class="title"><a class="title" href="/r/a/1">${TITLE}</a></p>${entry(question)}</div></div>
      <div class="commentarea"><div class="sitetable nestedlisting">${nested(
        replies,
        (reply, inner) =>
          `<div class="thing comment" data-author="${reply.name}">${entry(reply)}<div class="child">${inner}</div></div>`,
      )}</div></div></div>`;
  },

  "GitHub issues": (posts) =>
    `<main>${title}<div class="js-discussion">${each(
      posts,
      ({
        id,
        name,
        text,
      }) => `<div class="TimelineItem js-comment-container"><div class="timeline-comment" id="issuecomment-${id}">
    <div class="timeline-comment-header"><h3><a class="author" href="/${name}">${name}</a> commented <a href="#c${id}">${WHEN}</a></h3></div>
    <table class="d-block"><tbody><tr><td class="comment-body markdown-body"><p>${text}</p></td></tr></tbody></table></div></div>`,
    )}</div></main>`,

  WordPress: ([post, ...replies]) => `<main><article class="post type-post hentry"><header class="entry-header">${title}
    <span class="byline"><a rel="author" href="/author/a">${post.name}</a></span></header><div class="entry-content"><p>${post.text}</p></div></article>
    <div class="jp-relatedposts">${each(replies, ({ id }) => `<article class="post"><h4><a href="/${id}">CHROME other post</a></h4>${WHEN}<p>CHROME teaser</p></article>`)}</div>
    <div id="comments" class="comments-area"><h2 class="comments-title">3 thoughts</h2><ol class="comment-list">${nested(
      replies,
      ({ id, name, text }, inner) => `<li id="comment-${id}" class="comment even"><article class="comment-body">
      <footer class="comment-meta"><div class="comment-author vcard"><img class="avatar" src="/CHROME.png"><b class="fn">${name}</b> says:</div>${WHEN}</footer>
      <div class="comment-content"><p>${text}</p></div></article><ol class="children">${inner}</ol></li>`,
    )}</ol><div id="respond" class="comment-respond"><h3>CHROME Leave a reply</h3><form><p>CHROME Your address stays private.</p><textarea></textarea></form></div></div></main>`,

  HyperKitty: ([first, ...replies]) => {
    const email = ({
      name,
      text,
    }) => `<div class="email"><div class="email-header"><div class="email-author"><span class="name">${name}</span></div>
      <div class="email-date">4 Mar 2026</div></div><div class="email-body"><p>${text}</p></div></div>`;
    return `${title}<section id="thread-content">${email(first)}<div class="replies">${each(replies, (reply) => `<div class="even">${email(reply)}</div>`)}</div></section>`;
  },

  "public-inbox": (posts) =>
    each(
      posts,
      ({ id, name, text }) =>
        `<pre><a id="m${id}" href="#e${id}">*</a> <b>${TITLE}</b>\nFrom: ${name} @ 2026-03-04\n\n${text}\n</pre><hr>`,
    ),

  "schema.org": ([question, ...answers]) => {
    const body = ({ name, text }) => `<div itemprop="author">${name}</div><div itemprop="text">${text}</div>`;
    return `<div role="main" itemscope itemtype="https://schema.org/Question">${title}${body(question)}${each(
      answers,
      (answer) =>
        `<div itemprop="suggestedAnswer" itemscope itemtype="https://schema.org/Answer">${body(answer)}</div>`,
    )}</div>`;
  },

  "unknown classes with profiles": (posts) =>
    `${title}<div class="k9">${each(posts, ({ name, text }) => `<div class="x1 q"><a href="/u/${name}">${name}</a><div class="z">${text}</div></div>`)}</div>`,

  "unknown classes with dates": ([question, ...replies]) =>
    `<article>${title}<b>${question.name}</b><p>${question.text}</p></article><ul>${each(
      replies,
      ({ name, text }) => `<li class="beitrag"><b>${name}</b> <small>04.03.2026</small><p>${text}</p></li>`,
    )}</ul>`,

  "unknown classes under a heading": ([question, ...replies]) =>
    `<article>${title}<b>${question.name}</b><p>${question.text}</p></article><section><h2>3 replies</h2><div>${each(
      replies,
      ({ name, text }) => `<div class="css-1a"><b>${name}</b><p>${text}</p></div>`,
    )}</div></section>`,

  "unknown classes with names alone": ([question, ...replies]) =>
    `<main><article>${title}<b>${question.name}</b><p>${question.text}</p></article>${each(
      replies,
      ({ name, text }) => `<div class="bubble"><b>${name}</b><p>${text}</p></div>`,
    )}</main>`,

  "articles with no class": (posts) =>
    `${title}${each(posts, ({ name, text }) => `<article><h3>${name}</h3><p>${text}</p></article>`)}`,

  "custom elements": (posts) =>
    `${title}${each(posts, ({ name, text }) => `<forum-post><header><b>${name}</b></header><p>${text}</p></forum-post>`)}`,
};
