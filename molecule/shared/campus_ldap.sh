#!/bin/sh
# Make this host a campus, with OpenLDAP on 1389 and 1636.
# 2636 has an expired certificate, and 3636 one for another name.
# Usage: campus_ldap.sh ADDRESS SECOND_ADDRESS, with the passwords in /srv/campus/{reader,people}.pw
set -eu
cd /srv/campus

printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends slapd openssl

for ca in ca other-ca; do
    openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj "/CN=Campus $ca" -keyout $ca.key -out $ca.pem
done
openssl req -newkey rsa:2048 -nodes -subj /CN=campus -keyout server.key -out server.csr
certify() {
    echo "subjectAltName=$3" >names
    openssl x509 -req -in server.csr -CA ca.pem -CAkey ca.key -days "$2" -extfile names -out "$1.pem"
}
certify server 365 "IP:$1,IP:$2"
certify 2636 0 "IP:$1"
certify 3636 365 DNS:elsewhere.example
for port in 2636 3636; do
    printf 'TLSCertificateFile %s\nTLSCertificateKeyFile %s\n' "$PWD/$port.pem" "$PWD/server.key" >$port.conf
    systemd-run slapd -d0 -f "$PWD/$port.conf" -h ldaps://:$port
done

cat >slapd.conf <<END
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
modulepath /usr/lib/ldap
moduleload back_mdb
TLSCertificateFile /srv/campus/server.pem
TLSCertificateKeyFile /srv/campus/server.key
database mdb
suffix dc=campus,dc=example
directory /srv/campus/data
access to attrs=userPassword by anonymous auth
access to * by users read
END
person() {
    printf 'dn: uid=%s,dc=campus,dc=example\nobjectClass: account\nobjectClass: posixAccount\nuid: %s\ncn: %s\n' "$1" "$1" "$1"
    printf 'uidNumber: %s\ngidNumber: 30000\nhomeDirectory: /home/%s\nloginShell: /bin/bash\n' "$2" "$1"
    printf 'objectClass: extensibleObject\nmail: %s@campus.example\n' "$1"
    printf 'userPassword:: %s\n\n' "$(base64 -w0 people.pw)"
}
mkdir data
slapadd -f slapd.conf <<END
dn: dc=campus,dc=example
objectClass: domain
dc: campus

dn: cn=reader,dc=campus,dc=example
objectClass: person
cn: reader
sn: reader
userPassword:: $(base64 -w0 reader.pw)

dn: cn=everyone,dc=campus,dc=example
objectClass: posixGroup
cn: everyone
gidNumber: 30000

dn: cn=clusterteam,dc=campus,dc=example
objectClass: posixGroup
cn: clusterteam
gidNumber: 30010
memberUid: lena

dn: cn=bisteam,dc=campus,dc=example
objectClass: posixGroup
objectClass: extensibleObject
cn: bisteam
gidNumber: 30011
member: uid=otto,dc=campus,dc=example

$(person lena 30001)

$(person otto 30002)
END
systemd-run --unit campus-ldap slapd -d0 -f /srv/campus/slapd.conf -h 'ldap://:1389 ldaps://:1636'
