SELECT row, string_agg(pattern || ': ' || question_text, ' | ' ORDER BY question) AS faults_fixed
FROM shipped
JOIN (SELECT DISTINCT key, question, question_text, pattern FROM errors WHERE fixed) USING (key)
WHERE NOT overruled
GROUP BY row
